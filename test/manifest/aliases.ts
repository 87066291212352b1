/** A field of a few lines, whose aliases add about 2 MiB for each of `copies`. */
export function multiplying(copies: number, leaf = "{}"): string {
  const list = (item: string, length: number) => `[${Array(length).fill(item).join(", ")}]`;
  const levels = [0, 1, 2, 3, 4].map((at) => `- &a${at + 1} ${list(`*a${at}`, 10)}\n`);
  return `spec:\n- &a0 ${leaf}\n${levels.join("")}- ${list("*a5", copies - 1)}\n`;
}

/** A field whose aliases add 9 MiB, at little cost, since the copies of a string share it. */
export const NINE_MIB = `spec:\n- &a ${"x".repeat(2 ** 15)}\n${"- *a\n".repeat(9 * 32)}`;

export function widget(name: string, field: string): string {
  return `apiVersion: example.test/v1\nkind: Widget\nmetadata:\n  name: ${name}\n${field}`;
}
