import { decodeCodePage } from './encodings.js';

const TOKEN = /\\([a-z]+)(-?\d+)? ?|\\'([\da-f]{2})|\\(.)|[{}]|[^\\{}\r\n]+/gis;
const NOT_TEXT = new Set(['*', 'fonttbl', 'colortbl', 'stylesheet', 'info', 'pict', 'object']);

const CHARACTERS = new Map(
  Object.entries({
    par: '\n',
    line: '\n',
    row: '\n',
    '\n': '\n',
    '\r': '\n',
    tab: '\t',
    cell: '\t',
    '~': ' ',
    _: '-',
    bullet: '•',
    endash: '–',
    emdash: '—',
    lquote: '‘',
    rquote: '’',
    ldblquote: '“',
    rdblquote: '”',
  }),
);

/** The code page of each `\fcharset`. */
const CHARSET_PAGES: Partial<Record<number, number>> = {
  0: 1252,
  128: 932,
  129: 949,
  134: 936,
  136: 950,
  161: 1253,
  162: 1254,
  163: 1258,
  177: 1255,
  178: 1256,
  186: 1257,
  204: 1251,
  222: 874,
  238: 1250,
};

/**
 * The text of an RTF body, or the HTML that Outlook has wrapped in it. rtf-stream-parser does only
 * the unwrapping, and refuses a message that was written as rich text.
 */
export function readRtf(rtf: string): { isHtml: boolean; text: string } {
  const isHtml = /\\fromhtml1/.test(rtf.slice(0, 200));
  const documentPage = Number(/\\ansicpg(\d+)/.exec(rtf)?.[1]);
  const fontPages = new Map<number, number | undefined>();
  // `rtfOnly` marks what stands in for the HTML, and `fallback` is the length of what follows a \u.
  let group = { hidden: false, rtfOnly: false, font: -1, fallback: 1 };
  const outer: (typeof group)[] = [];
  let text = '';
  let bytes = '';
  let toSkip = 0;

  const shown = (): boolean => !group.hidden && !group.rtfOnly;
  // One character can take several escapes, so bytes are decoded in runs.
  const addBytes = (run: string): void => {
    if (shown()) bytes += run.slice(toSkip);
    toSkip = Math.max(0, toSkip - run.length);
  };
  const addText = (characters: string): void => {
    const page = fontPages.get(group.font) ?? documentPage;
    if (bytes) text += decodeCodePage(Buffer.from(bytes, 'latin1'), page);
    bytes = '';
    if (shown()) text += characters;
  };

  for (const [token, word, digits, hex, symbol] of rtf.matchAll(TOKEN)) {
    const control = word ?? symbol;
    const number = Number(digits);
    if (hex) addBytes(String.fromCharCode(Number.parseInt(hex, 16)));
    else if (symbol && '\\{}'.includes(symbol)) addBytes(symbol);
    else if (!control && token !== '{' && token !== '}') addBytes(token);
    else {
      addText(
        control === 'u' ? String.fromCharCode(number) : (CHARACTERS.get(control ?? '') ?? ''),
      );
      toSkip = control === 'u' ? group.fallback : 0;
      if (token === '{') outer.push({ ...group });
      else if (token === '}') group = outer.pop() ?? group;
      else if (NOT_TEXT.has(control ?? '')) group.hidden = true;
      else if (control === 'htmltag') Object.assign(group, { hidden: false, font: -1 });
      else if (control === 'htmlrtf') group.rtfOnly = isHtml && number !== 0;
      else if (control === 'uc') group.fallback = number || 0;
      else if (control === 'f') group.font = number;
      else if (control === 'fcharset') fontPages.set(group.font, CHARSET_PAGES[number]);
    }
  }
  return { isHtml, text };
}
