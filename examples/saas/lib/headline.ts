const WORDS = 8;

/** The product: a text's first words, in title case. */
export function headlineOf(text: string): string {
  const words = text.match(/[\p{L}\p{N}']+/gu) ?? [];
  return words
    .slice(0, WORDS)
    .map((word) => word.charAt(0).toUpperCase() + word.slice(1))
    .join(' ');
}
