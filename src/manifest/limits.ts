/** Far above real bundles, and low enough that a refusal comes before memory runs out. */
export const MAX_TEXT_MIB = 64;
/** Lines, commas, dashes of lists and opening brackets: each may start a value, which takes memory. */
export const MAX_SEPARATORS = 2_000_000;
export const MAX_DEPTH = 256;
/** What the aliases of one text may add to it. */
export const MAX_ALIAS_MIB = 16;

export const MIB = 2 ** 20;
