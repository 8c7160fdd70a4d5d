/** Cuts a text to `max` characters, and adds `…` if it was longer. */
export function shorten(text: string, max: number): string {
  return text.length > max ? `${text.slice(0, max).toWellFormed()}…` : text;
}

/** For a message that more text follows. A library's or a server's often has no full stop. */
export function endSentence(text: string): string {
  return /[.!?…]$/.test(text) ? text : `${text}.`;
}

/** Reads only as many words as it shows, since the text can be megabytes. */
export function oneLine(text: string, max: number): string {
  let line = '';
  for (const [word] of text.matchAll(/\S+/g)) {
    line += line ? ` ${word}` : word;
    if (line.length > max) break;
  }
  return shorten(line, max);
}

const [CR, LF] = new TextEncoder().encode('\r\n');

/** For wrapped base64. A regular expression takes seconds to remove millions of line breaks. */
export function removeLineBreaks(text: string): string {
  if (!text.includes('\n') && !text.includes('\r')) return text;
  const bytes = new TextEncoder().encode(text);
  let length = 0;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at] ?? 0;
    if (byte !== CR && byte !== LF) bytes[length++] = byte;
  }
  return new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes.subarray(0, length));
}

const NATIVE_SEARCH_CHARS = 8;

/**
 * `indexOf` in linear time (Knuth–Morris–Pratt). The engine's own search can compare much of
 * `wanted` at every place, which takes minutes on megabytes of one letter.
 */
export function createFinder(wanted: string): (text: string, from?: number) => number {
  if (wanted.length <= NATIVE_SEARCH_CHARS) return (text, from) => text.indexOf(wanted, from);
  const head = wanted.slice(0, NATIVE_SEARCH_CHARS);
  /** For each length of a match, the longest shorter match that ends at the same place. */
  const fallbacks = new Uint32Array(wanted.length + 1);
  function extend(matched: number, code: number): number {
    let length = matched;
    while (length > 0 && wanted.charCodeAt(length) !== code) length = fallbacks[length] ?? 0;
    return wanted.charCodeAt(length) === code ? length + 1 : 0;
  }
  for (let at = 1; at < wanted.length; at++) {
    fallbacks[at + 1] = extend(fallbacks[at] ?? 0, wanted.charCodeAt(at));
  }
  return (text, from = 0) => {
    for (let at = from, matched = 0; at < text.length; at++) {
      if (matched === 0) at = text.indexOf(head, at);
      if (at < 0) break;
      matched = extend(matched, text.charCodeAt(at));
      if (matched === wanted.length) return at + 1 - matched;
    }
    return -1;
  };
}

/**
 * Takes the accents off letters. Marks past the thirtieth in a row are dropped first, because
 * `normalize` sorts each run of them in quadratic time.
 */
export function removeAccents(text: string): string {
  return text
    .replace(/(\p{M}{30})\p{M}+/gu, '$1')
    .normalize('NFD')
    .replace(/[\u0300-\u036F]/g, '');
}

/** A typed answer as it is looked up. Phones and dictation turn "yes" into "Yes." */
export function bareAnswer(text: string): string {
  return text
    .trim()
    .toLowerCase()
    .replace(/(?<=\p{L})[.!。！]$/u, '');
}

/** Such as `1 step` and `1,200 steps`. */
export function countOf(amount: number, noun: string): string {
  return `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;
}
