/** Lower case and no accents, so that "Météo" and "meteo" are one word. */
export function fold(text: string): string {
  return text
    .normalize('NFD')
    .replace(/[\u0300-\u036f]/g, '')
    .toLowerCase()
    .replaceAll('œ', 'oe')
    .replaceAll('æ', 'ae');
}

/** Folded runs of letters, digits and `_`, with their inner hyphens. An apostrophe splits. */
export function wordsOf(text: string): string[] {
  return fold(text).match(/[\p{L}\p{M}\p{N}_]+(?:-+[\p{L}\p{M}\p{N}_]+)*/gu) ?? [];
}

/** Words with a space on each side, so that `includes` on two of these matches whole words only. */
export function spaced(words: readonly string[]): string {
  return ` ${words.join(' ')} `;
}
