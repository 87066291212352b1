import { describe, expect, it, onTestFinished, vi } from "vitest";
import { encodeText } from "../../../src/helm/template/bytes.js";
import { parseTemplate, startRender } from "../../../src/helm/template/engine.js";
import { func, Library, TemplateError } from "../../../src/helm/template/function.js";
import { fromPlain } from "./plain.js";
import { render, renderNearLimit } from "./ours.js";

/** Renders the last of the files. */
async function renderFiles(sources: Record<string, string>, functions = {}, signal?: AbortSignal) {
  const files = Object.entries(sources).map(([name, text]) =>
    parseTemplate(name, encodeText(text)),
  );
  return (await startRender({ files, functions, signal }))(files.at(-1).name, new Map());
}

describe("a set of files", () => {
  it("takes the last define of a name that is not blank", async () => {
    const define = (body: string) => `{{ define "x" }}${body}{{ end }}`;
    const sources = { a: define("1"), b: define("2"), c: `${define(" ")}{{ template "x" }}` };
    expect(await renderFiles(sources)).toBe("2");
  });

  it("keeps nothing from one render to the next", async () => {
    const files = [parseTemplate("a", "{{ $x := who }}{{ tpl .text . }}{{ $x }}")];
    const run = async (who: string, text: string) => {
      const each = await startRender({ files, functions: { who: func([], () => who) } });
      return each("a", fromPlain({ text }));
    };
    expect(await run("1", '{{ define "d" }}d{{ end }}{{ include "d" . }}')).toBe("d1");
    expect(await run("2", "{{ who }}")).toBe("22");
    await expect(run("3", '{{ include "d" . }}')).rejects.toThrow('no template is named "d"');
  });
});

describe("an error", () => {
  it("gives the file, the line and the chain of calls", async () => {
    const rendering = renderFiles({
      "web/_helpers.tpl": '{{ define "name" }}\n{{ print 1\n  (.image.tag) }}{{ end }}',
      "web/pod.yaml": 'a\r\nb\r\n{{ tpl "\\n{{ include `name` . }}" . }}',
    });
    await expect(rendering).rejects.toMatchObject({
      code: "RENDER_FAILED",
      source: { file: "web/_helpers.tpl", line: 3 },
      message: [
        "web/_helpers.tpl:3: cannot evaluate .image.tag: what comes before .tag is nil or missing",
        "  - called from line 2 of the text given to tpl",
        "  - called from web/pod.yaml:3",
        "Check the values that this line uses, or correct the template.",
      ].join("\n"),
    });
  });

  it.each([
    [
      "\n{{ if false }}{{ toYml . }}{{ end }}",
      'case:2: the function "toYml" is not defined; did you mean "toYaml"?',
    ],
    ["\n{{ if 1 }}\n\n", "case:2: {{if}} has no {{end}}"],
    ["{{ .my-key }}", 'write index . "the-key"'],
    ["{{ eq 1.0 1 }}", "eq: cannot compare float64 with int; convert one with int or float64"],
    ["{{ upper .absent }}", "argument 1 of upper must be string, not nil"],
    ['{{ required "set é" .absent }}', "case:1: required: set é"],
    ['{{ fail "a\\n\\x1b[2J" }}', "fail: a\n\\u001b[2J"],
  ])("explains %j", async (template, message) => {
    await expect(render(template)).rejects.toThrow(message);
  });

  it.each([
    "{{ range .secret }}{{ end }}",
    "{{ .secret.field }}",
    "{{ repeat .secret 1 }}",
    "{{ eq . . }}",
    "{{ index (list) .secret }}",
    '{{ tpl (print .secret "{{ if `" .secret "` `a`1 }}") . }}',
  ])("does not quote the values of %s", async (template) => {
    const error = await render(template, { secret: "hunter2" }).catch((thrown) => thrown);
    expect(error.code).toBe("RENDER_FAILED");
    expect(error.stack).not.toContain("hunter2");
    expect(error.cause).toBeUndefined();
  });
});

describe("waiting", () => {
  function withLibrary(load = vi.fn(async () => "loaded")) {
    const library = new Library(load);
    return { load, functions: { heavy: library.serve(func([], () => library.get())) } };
  }

  it("loads a library for its first call, and forgets a failed load", async () => {
    const { load, functions } = withLibrary();
    await renderFiles({ a: "{{ if false }}{{ heavy }}{{ end }}" }, functions);
    expect(load).not.toHaveBeenCalled();
    const sources = { a: 'a {{ tpl "{{ heavy }}" . }}' };
    load.mockRejectedValueOnce(new Error("no module"));
    await expect(renderFiles(sources, functions)).rejects.toThrow("no module");
    expect(await renderFiles(sources, functions)).toBe("a loaded");
  });

  it("goes on from the same place, and calls nothing twice", async () => {
    let calls = 0;
    const functions = {
      next: func([], () => BigInt(++calls)),
      later: func(["any"], async (x) => x),
    };
    const a = `{{ define "d" }}{{ range 2 }}{{ next | later | print next "-" }},{{ end }}{{ end }}
      {{- print next ":" (include "d" .) (later next) }}`;
    expect(await renderFiles({ a }, functions)).toBe("1:3-2,5-4,6");
  });

  it("places the failure of a function that waited", async () => {
    const functions = { later: func([], () => Promise.reject(new TemplateError("too late"))) };
    await expect(renderFiles({ a: "\n{{ later }}" }, functions)).rejects.toMatchObject({
      code: "RENDER_FAILED",
      message: expect.stringContaining("a:2: later: too late"),
    });
  });

  it("ends with its signal", async () => {
    const functions = { wait: func([], () => new Promise(() => {})) };
    const rendering = renderFiles({ a: "{{ wait }}" }, functions, AbortSignal.timeout(5));
    await expect(rendering).rejects.toMatchObject({ code: "ABORTED" });
  });
});

describe("the limits", () => {
  const recursing = (body: string) => `{{ define "r" }}${body}{{ end }}{{ template "r" . }}`;
  const nested = (depth: number, open: string, inside: string, close: string) =>
    open.repeat(depth) + inside + close.repeat(depth);
  const doubling = (start: string, next: string, times = 99) =>
    `{{ $x := ${start} }}{{ range ${times} }}{{ $x = ${next} }}{{ end }}`;

  it.each([
    ["endless include", recursing('{{ include "r" . }}'), "too deeply"],
    ["endless tpl", '{{ $t := "{{ tpl . . }}" }}{{ tpl $t $t }}', "too deeply"],
    [
      "recursion in blocks",
      recursing(nested(140, "{{ range 1 }}", '{{ template "r" }}', "{{ end }}")),
      "too deeply",
    ],
    [
      "recursion in parentheses",
      recursing(`{{ ${nested(140, "print 1 (", 'include "r" .', " | print)")} }}`),
      "too deeply",
    ],
    ["deep parentheses", `{{ ${"(".repeat(100_000)} }}`, "nest over"],
    ["deep blocks", '{{ block "a" . }}{{ if 1 }}'.repeat(10_000), "nest over"],
    ["a loop over long floats", '{{ range 99999 }}{{ printf "%.0f" 5e-324 }}{{ end }}', "steps"],
    ["much output", `{{ range 99999 }}${"x".repeat(2000)}{{ end }}`, "MiB"],
    ["a doubling string", doubling('"a"', "print $x $x"), "MiB"],
    ["a wide format", '{{ printf "%1000000v" (until 100) }}', "MiB|steps"],
    ["a list that holds one part many times", `${doubling("1", "list $x $x")}{{ $x }}`, "items"],
    ["a map that holds itself", '{{ $d := dict }}{{ set $d "d" $d }}', "contains itself"],
  ])("refuse %s", async (_, template, reason) => {
    await expect(renderNearLimit(template, 20_000_000)).rejects.toMatchObject({
      code: "LIMIT_EXCEEDED",
      message: expect.stringMatching(reason),
    });
  });

  it("allow 250 million steps", async () => {
    expect(await renderNearLimit("{{ range 900 }}{{ end }}", 1000)).toBe("");
    await expect(renderNearLimit("{{ range 1000 }}{{ end }}", 1000)).rejects.toThrow(
      "over 250000000 steps",
    );
  });

  it("do not depend on the clock", async () => {
    let now = 0;
    const clock = vi.spyOn(performance, "now").mockImplementation(() => (now += 60_000));
    onTestFinished(() => clock.mockRestore());
    const template = '{{ range 9999 }}{{ end }}{{ regexFindAll "a" (repeat 50 "a") -1 | len }}';
    expect(await render(template)).toBe("50");
  });

  it.each([
    ["a loop", "{{ range 200000000 }}{{ end }}"],
    [
      "calls",
      `{{ define "r" }}{{ if lt (len .) 40 }}{{ template "r" (print . 1) }}{{ template "r" (print . 2) }}{{ end }}{{ end }}{{ template "r" "" }}`,
    ],
  ])("let other work run in the middle of %s, and hear an abort there", async (_, template) => {
    const controller = new AbortController();
    const begin = func([], () => (setImmediate(() => controller.abort()), ""));
    const rendering = renderFiles({ a: `{{ begin }}${template}` }, { begin }, controller.signal);
    await expect(rendering).rejects.toMatchObject({ code: "ABORTED" });
  });

  it("do not count a long chain as nesting", async () => {
    const template = `{{ if 0 }}${"{{ else if 0 }}".repeat(10_000)}{{ else }}{{ 1${" | not".repeat(10_000)} }}{{ end }}`;
    expect(await render(template)).toBe("true");
  });
});
