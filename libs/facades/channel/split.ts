import type { RichText } from './markup.js';

/** The places to end a message, best first: a paragraph, a line, a sentence, a word. */
const BREAKS = [/\n\n/g, /\n/g, /[.!?] |[。！？]/g, / /g];

const graphemes = new Intl.Segmenter();

/** Splits a text into messages of at most `max` UTF-16 units. A style that is cut goes on in the next. */
export function splitText(whole: RichText, max: number): RichText[] {
  const parts: RichText[] = [];
  for (let start = 0; start < whole.text.length;) {
    const end = findEnd(whole, start, max);
    const text = whole.text.slice(start, end).trimEnd();
    const body = text.replace(/^\n+/, '');
    if (body) parts.push(slice(whole, start + text.length - body.length, start + text.length));
    start = end;
  }
  return parts;
}

function findEnd({ text, marks }: RichText, start: number, max: number): number {
  const limit = start + max;
  if (text.length <= limit) return text.length;
  const from = start + Math.ceil(max / 3);
  const places = BREAKS.flatMap((pattern) =>
    [...text.slice(from, limit).matchAll(pattern)]
      .map((found) => from + found.index + found[0].length)
      .toReversed(),
  );
  const near = marks.filter((mark) => mark.end > from && mark.start < limit);
  const isUnstyled = (at: number): boolean =>
    near.every((mark) => at <= mark.start || at >= mark.end);
  return places.find(isUnstyled) ?? places[0] ?? endOfCharacter(text, start, limit);
}

/** Keeps an emoji or a letter with its accents whole, unless it alone is longer than a message. */
function endOfCharacter(text: string, start: number, limit: number): number {
  const cut = graphemes.segment(text.slice(start, limit + 2)).containing(limit - start)?.index;
  if (cut) return start + cut;
  return text.slice(start, limit).isWellFormed() ? limit : limit - 1;
}

function slice({ text, marks }: RichText, start: number, end: number): RichText {
  const clip = (at: number): number => Math.min(Math.max(at, start), end) - start;
  return {
    text: text.slice(start, end),
    marks: marks
      .map((mark) => ({ ...mark, start: clip(mark.start), end: clip(mark.end) }))
      .filter((mark) => mark.start < mark.end),
  };
}
