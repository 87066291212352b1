const LETTER = /^\p{L}/u;

function isDigit(character: string): boolean {
  return character >= "0" && character <= "9";
}

function isLetterAt(text: string, at: number): boolean {
  return LETTER.test(text.slice(at, at + 2));
}

function digitsAt(text: string, start: number): string {
  let end = start;
  while (isDigit(text.charAt(end))) end++;
  return text.slice(start, end);
}

/** Whether the digits that end before `at` are more than zeros. */
function continuesNumber(text: string, at: number): boolean {
  let before = at - 1;
  while (text.charAt(before) === "0") before--;
  return isDigit(text.charAt(before));
}

/** Helm counts in 64 bits, which 10^64 and its multiples wrap to zero. */
function wrapped(digits: string): bigint {
  return BigInt.asIntN(64, BigInt(digits.slice(-64)));
}

/**
 * Helm's natural order: `a2` comes before `a10`, and anything else before a letter. With
 * `lettersEndNumbers`, as in `toYamlPretty`, a letter comes first where it follows a digit.
 */
export function compareKeys(a: string, b: string, lettersEndNumbers: boolean): number {
  let at = 0;
  while (at < a.length && a.codePointAt(at) === b.codePointAt(at)) at++;
  if (at === a.length || at === b.length) return a.length - b.length;
  const byCharacter = (a.codePointAt(at) ?? 0) - (b.codePointAt(at) ?? 0);

  const isLetter = isLetterAt(a, at);
  if (isLetter !== isLetterAt(b, at)) {
    const lettersFirst = lettersEndNumbers && isDigit(a.charAt(at - 1));
    return isLetter === lettersFirst ? -1 : 1;
  }
  if (isLetter) return byCharacter;

  const [first, second] = [digitsAt(a, at), digitsAt(b, at)];
  const lead = continuesNumber(a, at) ? "1" : "0";
  const byNumber = Number(wrapped(lead + first) - wrapped(lead + second));
  return byNumber || first.length - second.length || byCharacter;
}
