import { stripVTControlCharacters } from "node:util";
import fc from "fast-check";
import MarkdownIt from "markdown-it";
import { describe, expect, it } from "vitest";
import { formatPlan } from "../../../src/apply/report/format-plan.js";
import { diffYaml, yamlLines } from "../../../src/apply/report/yaml-diff.js";

const ref = (name, kind = "ConfigMap") => ({ apiVersion: "v1", kind, name, namespace: "shop" });
const planOf = (changes, unchecked = []) => ({ changes, unchecked, hasChanges: true });
const update = (name, before, after, rest = {}) => ({
  action: "update",
  ref: ref(name),
  fields: [],
  before,
  after,
  ...rest,
});
const numbered = (amount, prefix = "line") =>
  Array.from({ length: amount }, (_, index) => `${prefix} ${index}`);
const web = (image) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "web" },
  spec: {
    replicas: 2,
    template: {
      spec: {
        containers: [
          { image: "proxy:1", name: "proxy" },
          { args: ["a", "b", "c", "d"], image, name: "web", tty: true },
        ],
      },
    },
  },
});
const everything = planOf(
  [
    {
      action: "create",
      ref: ref("gadget", "Widgt"),
      after: { kind: "Widgt", spec: { on: "yes" } },
    },
    { action: "unchanged", ref: ref("same") },
    update("web", web("web:1"), web("web:2"), { ref: ref("web", "Deployment") }),
    update("auth", { data: {} }, { data: { a: "1" } }, { ownership: "borrowed" }),
    {
      action: "replace",
      ref: ref("migrate", "Job"),
      fields: [{ path: "spec.parallelism", before: 1, after: 2 }],
      ownership: "adopted",
    },
    { action: "delete", ref: ref("old") },
    { action: "delete", ref: ref("older") },
    { action: "skip", ref: ref("data", "PersistentVolumeClaim"), reason: "it may hold data" },
  ],
  [
    { ref: ref("gadget", "Widgt"), cause: "unknown-kind", reason: "Nothing defines Widgt." },
    {
      ref: ref("migrate", "Job"),
      cause: "pending-dependency",
      reason: "It must be deleted first.",
    },
  ],
);

describe("formatPlan", () => {
  it("prints a summary, then what is most harmful first", () => {
    expect(formatPlan(everything, { context: 1 })).toMatchInlineSnapshot(`
      "Plan: 1 to create, 2 to update, 1 to replace, 2 to delete (1 unchanged, 1 skipped, 2 not checked by the server).

      ! Unknown kinds, which may be typos:
        Nothing defines Widgt.
          Widgt shop/gadget

      - delete ConfigMap shop/old
      - delete ConfigMap shop/older

      ± replace Job shop/migrate (it will be deleted and created again; adopted: it is taken over, and can later be deleted as if it had been created)
          - spec.parallelism: 1
          + spec.parallelism: 2

      ~ update Deployment shop/web
            spec:
              template:
                spec:
                  containers:
                    - name: web
                        …
                        - d
          -           image: web:1
          +           image: web:2
                      tty: true

      ~ update ConfigMap shop/auth (borrowed: it exists with no owner, and will later be released, not deleted)
          - data: {}
          + data:
          +   a: '1'

      + create Widgt shop/gadget
          + kind: Widgt
          + spec:
          +   'on': 'yes'

      = skip PersistentVolumeClaim shop/data (it may hold data)

      Not checked by the server:
        It must be deleted first.
          Job shop/migrate"
    `);
  });

  it("prints Markdown", () => {
    expect(formatPlan(everything, { format: "markdown", context: 0 })).toMatchInlineSnapshot(`
      "**Plan: 1 to create, 2 to update, 1 to replace, 2 to delete (1 unchanged, 1 skipped, 2 not checked by the server).**

      > [!WARNING]
      > **Unknown kinds, which may be typos**
      > - \`Nothing defines Widgt.\`: \`Widgt shop/gadget\`

      **delete** \`ConfigMap shop/old\`

      **delete** \`ConfigMap shop/older\`

      **replace** \`Job shop/migrate\`: \`it will be deleted and created again; adopted: it is taken over, and can later be deleted as if it had been created\`

      \`\`\`diff
      - spec.parallelism: 1
      + spec.parallelism: 2
      \`\`\`

      **update** \`Deployment shop/web\`

      \`\`\`diff
        spec:
          template:
            spec:
              containers:
                - name: web
      -           image: web:1
      +           image: web:2
      \`\`\`

      **update** \`ConfigMap shop/auth\`: \`borrowed: it exists with no owner, and will later be released, not deleted\`

      \`\`\`diff
      - data: {}
      + data:
      +   a: '1'
      \`\`\`

      **create** \`Widgt shop/gadget\`

      <details><summary>Manifest</summary>

      \`\`\`diff
      + kind: Widgt
      + spec:
      +   'on': 'yes'
      \`\`\`

      </details>

      **skip** \`PersistentVolumeClaim shop/data\`: \`it may hold data\`

      **Not checked by the server**

      - \`It must be deleted first.\`: \`Job shop/migrate\`"
    `);
  });

  it("says when there is nothing to do", () => {
    expect(
      formatPlan({ ...planOf([{ action: "unchanged", ref: ref("a") }]), hasChanges: false }),
    ).toBe("No changes (1 unchanged).");
  });

  it("adds nothing but colour when asked for colour", () => {
    const colored = formatPlan(everything, { color: true });
    expect(colored).toContain("\x1b[31m- delete");
    expect(stripVTControlCharacters(colored)).toBe(formatPlan(everything));
  });

  it.each(["\n", "\r\n", " \n", "\n\t", "😀\n", "\u00a0\n", "\ufeff\n"])(
    "diffs a file with lines joined by %j line by line",
    (end) => {
      const file = (lines) => ({ data: { file: lines.join(end) } });
      const text = formatPlan(
        planOf([update("a", file(numbered(50)), file(numbered(50).with(25, "new")))]),
      );
      expect(text.match(/^ +[+-] /gm)).toHaveLength(2);
      expect(text).toContain("line 24");
      expect(text).not.toContain("line 40");
    },
  );

  it("keeps creates from drowning the rest, unless asked for everything", () => {
    const after = { spec: numbered(200) };
    const creates = numbered(100, "big").map((name) => ({
      action: "create",
      ref: ref(name),
      after,
    }));
    const text = formatPlan(planOf(creates));
    expect(text.split("\n").length).toBeLessThan(600);
    expect(text).toContain("161 more lines");
    expect(text).toContain("shop/big 99");
    expect(formatPlan(planOf(creates), { context: Infinity }).match(/line 199/g)).toHaveLength(100);
  });

  it("fits a pull request comment, and says what it left out", () => {
    const huge = update("huge", { data: numbered(5000, "old") }, { data: numbered(5000, "new") });
    const small = update("small", { a: 1 }, { a: 2 });
    const text = formatPlan(planOf([huge, small]), { format: "markdown" });
    expect(text).toContain("too long to show");
    expect(text).toContain("+ a: 2");

    const many = numbered(5000).map((name) => ({ ...small, ref: ref(name) }));
    const crowded = formatPlan(planOf(many), { format: "markdown" });
    expect(crowded.length).toBeLessThan(65_536);
    expect(crowded).toMatch(/Left out: \d+ diffs, \d+ updates/);
  });

  it("shows a diff in Markdown up to 60,000 characters, or any with infinite context", () => {
    const shows = (length, context?) => {
      const a = "x".repeat(length);
      const plan = planOf([update("big", { a: 1 }, { a })]);
      return formatPlan(plan, { format: "markdown", context }).includes(a);
    };
    expect([shows(59_800), shows(60_000), shows(60_000, Infinity)]).toEqual([true, false, true]);
  });

  it("lets no content become markup or drive a terminal", () => {
    const pieces = [
      "`",
      "```",
      "~~~",
      "\n",
      "\r",
      " ",
      "</details>",
      "<b>",
      "@me",
      "[a](b)",
      "# ",
      "\x1b[2J",
      "\u009b",
      "\u202e",
      "\\",
    ];
    const text = fc
      .array(fc.constantFrom(...pieces))
      .map((parts) => `MARK${parts.join("")}MARK`.slice(parts.length % 2 ? 4 : 0));
    const markdown = new MarkdownIt({ html: true });
    const hostile = (value) =>
      planOf(
        [
          update(value, { [value]: "a" }, { [value]: value }),
          { action: "create", ref: ref(value), after: { data: value } },
          { action: "skip", ref: ref(value), reason: value },
        ],
        ["unknown-kind", "no-cluster"].map((cause) => ({ ref: ref(value), cause, reason: value })),
      );
    const outsideCode = (value) =>
      markdown
        .render(formatPlan(hostile(value), { format: "markdown" }))
        .replace(/<code[^]*?<\/code>/g, "");
    fc.assert(
      fc.property(text, (value) => {
        expect(outsideCode(value)).toBe(outsideCode("plain"));
        expect(formatPlan(hostile(value)).replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
      }),
      { seed: 1, numRuns: 200 },
    );
  });

  it("gives a diff from which both sides can be read back", () => {
    const readsBack = (before, after) => {
      const lines = diffYaml(before, after, Infinity);
      const without = (type) => lines.filter((line) => line.type !== type).map(({ text }) => text);
      expect([without("added"), without("removed")]).toEqual([yamlLines(before), yamlLines(after)]);
    };
    fc.assert(
      fc.property(fc.jsonValue(), fc.jsonValue(), (a, b) => readsBack({ v: 1, a }, { v: 2, a: b })),
      { seed: 1, numRuns: 100 },
    );
    readsBack(["top", ...numbered(2000, "old"), "end"], ["top", ...numbered(2000, "new"), "end"]);
  });

  it.each(["text", "markdown"])("shows warnings, hooks and what is kept, as %s", (format) => {
    const plan = {
      ...planOf([{ action: "skip", ref: ref("data"), reason: "it is marked keep" }]),
      warnings: ["v1 is deprecated\u001b[2J"],
      hookChanges: [update("migrate", { step: "one" }, { step: "two" }, { event: "pre-upgrade" })],
    };
    const text = formatPlan(plan, { format });
    expect(text).toMatch(
      /1 hook to run[^]*v1 is deprecated[^]*migrate.*pre-upgrade[^]*\+ step: two[^]*data.*marked keep/,
    );
    expect(text).not.toContain("\u001b");
  });

  it("refuses a plan that was not awaited", () => {
    expect(() => formatPlan(Promise.resolve(everything))).toThrow("await");
  });

  it.each([
    { format: "html" },
    { context: -1 },
    { context: NaN },
    { colour: true },
    { color: "no" },
  ])("refuses %j", (options) => {
    expect(() => formatPlan(everything, options)).toThrow(
      expect.objectContaining({ code: "INVALID_OPTION" }),
    );
  });
});

describe("formatPlan of a stack", () => {
  const plan = {
    ...planOf([
      ...numbered(200, "new").map((name) => {
        return { action: "create", part: "shop", ref: ref(name), after: { data: name } };
      }),
      update("web", { a: 1 }, { a: 2 }, { part: "shop" }),
      ...numbered(20, "old").map((name) => ({ action: "delete", part: "blog", ref: ref(name) })),
    ]),
    hookChanges: [],
    hooks: [{ event: "pre-delete", part: "blog", ref: ref("backup", "Job") }],
    parts: [
      { name: "certs", needs: [], hasChanges: false },
      { name: "shop", needs: [{ part: "certs", reason: "it brings a CRD" }], hasChanges: true },
      { name: "blog", needs: [], removed: true, hasChanges: true },
    ],
  };

  it("shows the order with its reasons, and then each part", () => {
    const text = formatPlan(plan);
    expect(text).toContain(
      [
        "  1. certs: no changes",
        "  2. shop: 200 to create, 1 to update",
        "       after certs: it brings a CRD",
        "  3. blog: to be removed (20 to delete, 1 hook to run)",
      ].join("\n"),
    );
    expect(text).toMatch(/Part shop[^]*update[^]*create[^]*Part blog[^]*delete[^]*run Job/);
  });

  it.each(["text", "markdown"] as const)(
    "cuts creations first and deletions never: %s",
    (format) => {
      const print = (maxLength) => formatPlan(plan, { format, maxLength });
      const fitted = print(2500);
      expect(fitted.length).toBeLessThanOrEqual(2500);
      expect(fitted).toContain("+ a: 2");
      const shown = fitted.match(/shop\/new \d+/g)?.length ?? 0;
      expect(shown).toBeGreaterThan(0);
      expect(fitted).toContain(`${200 - shown} creations`);
      for (const text of [fitted, print(1)]) expect(text.match(/shop\/old \d+/g)).toHaveLength(20);
    },
  );
});
