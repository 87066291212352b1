import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { reportProgress } from "../../../src/apply/report/progress.js";
import { connect } from "../../../src/cluster.js";

const ref = (name) => ({ apiVersion: "apps/v1", kind: "Deployment", name, namespace: "shop" });
const waiting = (name, reason = "0 of 1 pod available") => ({
  type: "waiting",
  ref: ref(name),
  reason,
});
const waited = (name, outcome = "done") => ({
  type: "waited",
  ref: ref(name),
  outcome,
  elapsedMs: 3210,
});

function report(traits = {}) {
  const cluster = connect({ kubeconfig: "never read" });
  const stream = { text: "", write: (text) => (stream.text += text), ...traits };
  const stop = reportProgress(cluster, { stream });
  return { stream, stop, emit: (...events) => events.forEach((event) => cluster.emit(event)) };
}

/** The lines that a terminal would be left showing. */
function screen({ text }) {
  const lines = [];
  let row = 0;
  for (const [token, amount, command] of text.matchAll(/\p{Cc}\[([?\d]*)(\w)|[^]/gu)) {
    if (command === "A") row -= Number(amount);
    else if (command === "J") lines.length = row;
    else if (token === "\n") row++;
    else if (!command) lines[row] = (lines[row] ?? "") + token;
  }
  return lines;
}

beforeEach(() => {
  vi.useFakeTimers();
  for (const name of ["CI", "NO_COLOR", "TERM"]) vi.stubEnv(name, undefined);
});
afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

describe("reportProgress", () => {
  it.each([{ colour: true }, { live: "false" }, { stream: "stdout" }, process.stdout])(
    "refuses options that it would not obey (%#)",
    (options) => {
      expect(() => reportProgress(connect({ kubeconfig: "never read" }), options)).toThrow(
        expect.objectContaining({ code: "INVALID_OPTION" }),
      );
    },
  );

  it("says why an object is kept", () => {
    const { stream, emit } = report();
    emit({ type: "change", change: { action: "skip", ref: ref("web"), reason: "it is in use" } });
    expect(stream.text).toBe("   skipped Deployment shop/web (it is in use)\n");
  });

  it("names each line's set, release or call once calls overlap", () => {
    const { stream, emit } = report();
    const sources = [
      { call: 1 },
      { call: 2, type: "set", name: "app", namespace: "shop" },
      { call: 1 },
      { call: 2, type: "set", name: "app", namespace: "shop" },
    ];
    emit(...sources.map((source) => ({ type: "start", operation: "apply", total: 1, source })));
    expect(screen(stream)).toEqual([
      "  Applying 1 object",
      "  Applying 1 object",
      "  Applying 1 object [call 1]",
      "  Applying 1 object [set shop/app]",
    ]);
  });

  it("writes one plain line for each event to a log, until stopped", () => {
    const { stream, emit, stop } = report();
    const fields = ["a", "b", "c", "d"].map((path) => ({ path }));
    emit(
      { type: "start", operation: "apply", total: 3 },
      { type: "change", change: { action: "create", ref: ref("web") } },
      {
        type: "change",
        change: { action: "update", ref: ref("api"), fields, ownership: "adopted" },
      },
      { type: "change", change: { action: "skip", ref: ref("db"), reason: "kept" } },
      { type: "retry", reason: "The server is busy.", attempt: 1, delayMs: 200 },
      { type: "warning", ref: ref("web"), message: "old\n\x1b[2J" },
      waiting("web"),
      waited("web"),
    );
    stop();
    emit(waited("late"));
    expect(`\n${stream.text}`).toMatchInlineSnapshot(`
      "
        Applying 3 objects
         created Deployment shop/web
         updated Deployment shop/api (adopted; a, b, c, 1 more)
         skipped Deployment shop/db (kept)
        retrying The server is busy. (attempt 1, again in 0.2s)
         warning Deployment shop/web: old\\u000a\\u001b[2J
         waiting Deployment shop/web: 0 of 1 pod available
            done Deployment shop/web (waited 3.2s)
      "
    `);
    expect(vi.getTimerCount()).toBe(0);
  });

  it("keeps current waits under the log on a terminal, and clears them when stopped", () => {
    const { stream, emit, stop } = report({ isTTY: true });
    emit(waiting("web"), waiting("api"));
    vi.advanceTimersByTime(1000);
    emit(waiting("api", "nearly\x1b[2J"), waited("web"));
    expect(screen(stream)).toEqual([
      "      done Deployment shop/web (waited 3.2s)",
      expect.stringMatching(/^ +. 1\.0s Deployment shop\/api: nearly\\u001b\[2J$/),
    ]);
    stop();
    expect(screen(stream)).toHaveLength(1);
    expect(vi.getTimerCount()).toBe(0);
    expect(stream.text).not.toContain("\x1b[?25l");
  });

  it("fits the live area to the terminal", () => {
    const { stream, emit, stop } = report({ isTTY: true, columns: 40, rows: 7 });
    for (let index = 0; index < 500; index++) emit(waiting(`web-${index}`));
    vi.advanceTimersByTime(300);
    const lines = screen(stream);
    stop();
    expect(lines).toHaveLength(5);
    expect(lines[4]).toContain("and 496 more");
    expect(Math.max(...lines.map((line) => line.length))).toBeLessThan(40);
  });

  it.each([
    [10, "web-9"],
    [11, "and 2 more"],
  ])("draws %i waits in ten rows", (amount, last) => {
    const { stream, emit, stop } = report({ isTTY: true, rows: 50 });
    for (let index = 0; index < amount; index++) emit(waiting(`web-${index}`));
    vi.advanceTimersByTime(100);
    const lines = screen(stream);
    stop();
    expect(lines).toHaveLength(10);
    expect(lines[9]).toContain(last);
  });

  it("does not keep the process alive", () => {
    const setTimer = vi.spyOn(globalThis, "setInterval");
    const { emit, stop } = report({ isTTY: true });
    emit(waiting("web"));
    expect(setTimer.mock.results[0].value.hasRef()).toBe(false);
    stop();
    setTimer.mockRestore();
  });

  it.each([
    [{}, { color: true, live: true }],
    [{ NO_COLOR: "1" }, { color: false, live: true }],
    [{ CI: "true" }, { color: true, live: false }],
    [{ TERM: "dumb" }, { color: false, live: false }],
  ])("follows the environment %j", (environment, expected) => {
    for (const [name, value] of Object.entries(environment)) vi.stubEnv(name, value);
    const { stream, emit, stop } = report({ isTTY: true });
    emit(waiting("web"));
    vi.advanceTimersByTime(100);
    stop();
    expect({
      color: stream.text.includes("\x1b[0m"),
      live: stream.text.includes("\x1b[J"),
    }).toEqual(expected);
  });
});

describe("reportProgress of a fleet", () => {
  function fleet(traits = {}) {
    const [east, west] = [0, 1].map(() => connect({ kubeconfig: "never read" }));
    const stream = { text: "", write: (text) => (stream.text += text), ...traits };
    const stop = reportProgress({ east, west }, { stream, color: false });
    const created = { type: "change", change: { action: "create", ref: ref("web") } };
    for (const [cluster, part, event] of [
      [east, "certs", created],
      [west, "certs", waiting("webhook")],
      [east, "shop", created],
      [east, "shop", waiting("web")],
    ]) {
      cluster.emit({ ...event, source: { call: 1, part } });
    }
    return { stream, stop };
  }

  it("starts each line of a log with its cluster and part, and ends with the tree", () => {
    const { stream, stop } = fleet();
    stop();
    stop();
    expect(screen(stream).filter(Boolean)).toEqual([
      "east › certs │   created Deployment shop/web",
      "west › certs │   waiting Deployment shop/webhook: 0 of 1 pod available",
      "east › shop  │   created Deployment shop/web",
      "east › shop  │   waiting Deployment shop/web: 0 of 1 pod available",
      "east: 2 created",
      "├─ certs: 1 created",
      "└─ shop: 1 created",
      "west",
      "└─ certs",
    ]);
  });

  it("draws the current waits under their clusters and parts on a terminal", () => {
    const { stream, stop } = fleet({ isTTY: true });
    vi.advanceTimersByTime(1000);
    const area = screen(stream).slice(2);
    expect(area.map((row) => row.replace(/[⠀-⣿]/, "*"))).toEqual([
      "east: 2 created",
      "└─ shop: 1 created",
      "   └─ * 1.0s Deployment shop/web: 0 of 1 pod available",
      "west",
      "└─ certs",
      "   └─ * 1.0s Deployment shop/webhook: 0 of 1 pod available",
    ]);
    stop();
    expect(screen(stream).join()).not.toContain("pod available");
  });
});
