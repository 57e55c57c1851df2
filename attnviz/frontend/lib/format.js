// Tokens as text. Python formats the numbers.

/** Keeps right-to-left text from reordering adjacent text. @param {string} text */
export function isolateBidi(text) {
  return `\u2068${text}\u2069`;
}

/** @param {Api.Token} token */
export function quoteToken(token) {
  return `“${isolateBidi(token.label)}”`;
}

/** @param {Api.Token[]} tokens */
export function joinTokens(tokens) {
  const formatToken = (/** @type {Api.Token} */ { text, joined }) => (joined ? "" : " ") + (text === "␣" ? "" : text);
  return tokens.map(formatToken).join("").trim();
}

/** The model and the score function that produced a result. @param {Api.Request} request */
export function describeRequest({ model, score }) {
  return score ? `${model} · ${score}` : model;
}
