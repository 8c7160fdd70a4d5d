// Lays out a text as it grows. Only its last block can still change, so only that is read again.
import type { MarkedToken } from 'marked';
import {
  hasBlankLine,
  type Layout,
  lex,
  MAX_INLINE_CHARS,
  renderBlocks,
  trailingSpace,
  wrap,
} from './render.js';

/** Of a longer block, only the end is shown until it is whole, and as it was written. */
const MAX_PREVIEW_CHARS = 4000;
/** A longer block is ended there, and its rest is read as a new one. */
const MAX_BLOCK_CHARS = 100_000;

export interface TextStream {
  /** The piece must have no control characters. */
  add: (piece: string) => void;
  /** Gives the lines that have become final since the last call, and those that may still change. */
  take: (layout: Layout) => { final: string[]; open: string[] };
  /** Gives all the lines that are left. */
  end: (layout: Layout) => string[];
}

/** Plain, dim text, such as a model's reasoning. */
export function streamDim(): TextStream {
  let source = '';
  const render = (text: string, { columns, paint }: Layout): string[] =>
    text ? wrap(text.replace(/\n$/, ''), columns).map((line) => paint('dim', line)) : [];
  return {
    add: (piece) => void (source += piece),
    take(layout) {
      const cut = source.length > MAX_INLINE_CHARS ? source.length : source.lastIndexOf('\n') + 1;
      const final = render(source.slice(0, cut), layout);
      source = source.slice(cut);
      return { final, open: render(source.slice(-MAX_PREVIEW_CHARS), layout) };
    },
    end: (layout) => render(source, layout),
  };
}

export function streamMarkdown(): TextStream {
  /** What is not final yet. */
  let source = '';
  /** The white space after the last final block, once there is one. */
  let gap: string | undefined;
  /** `source` begins with the fence of a code block whose first lines are final. */
  let isInCode = false;

  function render(text: string, layout: Layout): string[] {
    const lines = renderOrCopy(text, layout);
    if (isInCode) return lines.slice(1);
    const space = text.slice(0, text.length - text.trimStart().length);
    return gap !== undefined && lines.length > 0 && hasBlankLine(gap + space)
      ? ['', ...lines]
      : lines;
  }

  function settle(length: number, layout: Layout): string[] {
    const text = source.slice(0, length);
    if (text.trim() === '') return [];
    const lines = render(text, layout);
    [source, gap, isInCode] = [source.slice(length), trailingSpace(text), false];
    return lines;
  }

  /** Code is final line by line. Its last line stays, so that the block is never empty. */
  function settleCode(layout: Layout): string[] {
    const lines = source.split('\n');
    const fence = lines.findIndex((line) => line.trim() !== '');
    const kept = lines.slice(0, -1).findLastIndex((line) => /[^\s`~]/.test(line));
    if (kept - fence < 2) return [];
    // The two lines that are dropped are the kept one and the rule below it.
    const final = render(lines.slice(0, kept + 1).join('\n'), layout).slice(0, -2);
    [source, isInCode] = [[lines[fence], ...lines.slice(kept)].join('\n'), true];
    return final;
  }

  function takeFinal(layout: Layout): string[] {
    // A line that is not finished may yet turn out to belong to the block before it.
    const whole = source.slice(0, source.lastIndexOf('\n') + 1);
    const last = tryToLex(whole)?.findLast(({ type }) => type !== 'space');
    const lines = last ? settle(findOpenPart(whole, last), layout) : [];
    const isFenced = last?.type === 'code' && last.codeBlockStyle !== 'indented';
    const code = isFenced ? settleCode(layout) : [];
    return [...lines, ...code, ...settle(source.length > MAX_BLOCK_CHARS ? Infinity : 0, layout)];
  }

  return {
    add: (piece) => void (source += piece),
    take(layout) {
      const final = takeFinal(layout);
      if (source.length <= MAX_PREVIEW_CHARS) return { final, open: render(source, layout) };
      return { final, open: wrap(source.slice(-MAX_PREVIEW_CHARS).toWellFormed(), layout.columns) };
    },
    end: (layout) => settle(Infinity, layout),
  };
}

/** Where the last block begins, or the last item of a list. */
function findOpenPart(text: string, last: MarkedToken): number {
  const { raw } = (last.type === 'list' && last.items.at(-1)) || last;
  // The lexer does not keep every space in `raw`, but it does keep the lines.
  const count = raw.trim().split('\n').length;
  const lines = text.trimEnd().split('\n');
  return lines.slice(0, -count).reduce((length, line) => length + line.length + 1, 0);
}

/** The lexer overflows the stack on quotes or lists that are thousands deep. */
function tryToLex(text: string): MarkedToken[] | undefined {
  try {
    return lex(text);
  } catch {
    return undefined;
  }
}

function renderOrCopy(text: string, layout: Layout): string[] {
  try {
    return renderBlocks(lex(text.replace(/^\s*\n/, '')), layout);
  } catch {
    return text.split('\n');
  }
}
