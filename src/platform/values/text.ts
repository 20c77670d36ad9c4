/** Line breaks, other control characters, and the marks that reverse the direction of the text after them. */
const BREAKS_AND_CONTROLS = /[\s\p{Cc}\u202a-\u202e\u2066-\u2069]+/gu;

/** Makes someone else's text fit on one line of ours. */
export function oneLine(text: string): string {
  return text.replace(BREAKS_AND_CONTROLS, ' ').trim();
}

/** Cuts text to a length, with an ellipsis, and never through the middle of a character. */
export function shorten(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  return `${text.slice(0, maxLength - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}

/** The address in its normal form if it is a full http(s) one, which is all that we link to or call. */
export function httpUrl(text: string | null | undefined): string | null {
  const url = URL.parse(text ?? '');
  return url?.protocol === 'https:' || url?.protocol === 'http:' ? url.href : null;
}

/** A full http(s) address, or a path of the same site. A browser reads `//` and `/\` as the start of another host. */
export function isRedirectTarget(text: string): boolean {
  return httpUrl(text) !== null || /^\/(?![/\\])/.test(text);
}

/** A pattern that matches just this text, in JavaScript and in PostgreSQL, which misreads `RegExp.escape`'s `\x61b`. */
export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}
