// Turns Markdown's tokens into lines for a terminal of some width.
import { Lexer, Marked, type MarkedToken, type Token, type Tokens } from 'marked';
import stringWidth from 'string-width';
import wrapAnsi from 'wrap-ansi';
import { literalMarks } from '#base';
import { type Colour, stripControls } from '../output.js';

/** A longer paragraph is shown as it is, because some Markdown costs its length squared. */
export const MAX_INLINE_CHARS = 10_000;
/** However deep a list goes, its text gets this many columns. */
const MIN_COLUMNS = 10;
const MAX_RULE_COLUMNS = 60;
const CELL_GAP = ' │ ';

export interface Layout {
  columns: number;
  paint: (colour: Colour, text: string) => string;
}

/** HTML stays text, since a model that writes `<div>` is nearly always talking about it. */
const { defaults } = new Marked({
  breaks: true,
  extensions: [literalMarks],
  tokenizer: {
    html: () => undefined,
    // A table's cell has no other way to break a line. `false` calls the usual tokenizer.
    tag: (source) => (/^<br ?\/?>/.test(source) ? false : undefined),
    // The text that a definition serves may be on the screen already, so the definition is shown.
    def: () => undefined,
  },
});

class BoundedLexer extends Lexer {
  override inlineTokens(source: string, tokens: Token[] = []): Token[] {
    if (source.length <= MAX_INLINE_CHARS) return super.inlineTokens(source, tokens);
    tokens.push({ type: 'text', raw: source, text: source });
    return tokens;
  }
}

export function lex(source: string): MarkedToken[] {
  return known(new BoundedLexer(defaults).lex(source));
}

function known(tokens: Token[] = []): MarkedToken[] {
  // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the one extension makes only text
  return tokens as MarkedToken[];
}

/** Blocks are as far apart as in their source, but by one blank line at most. */
export function renderBlocks(tokens: Token[], layout: Layout): string[] {
  return joinSpaced(known(tokens), (token) => renderBlock(token, layout));
}

function joinSpaced<T extends { raw: string }>(
  parts: T[],
  render: (part: T) => string[],
): string[] {
  let gap = '';
  return parts.flatMap((part, index) => {
    const lines = render(part);
    const isApart = index > 0 && lines.length > 0 && hasBlankLine(gap);
    gap = (lines.length > 0 ? '' : gap) + trailingSpace(part.raw);
    return isApart ? ['', ...lines] : lines;
  });
}

export function trailingSpace(text: string): string {
  return text.slice(text.trimEnd().length);
}

export function hasBlankLine(space: string): boolean {
  return space.indexOf('\n') !== space.lastIndexOf('\n');
}

function renderBlock(token: MarkedToken, layout: Layout): string[] {
  const { columns, paint } = layout;
  switch (token.type) {
    case 'space':
    case 'checkbox':
      return [];
    case 'heading': {
      const colours: Colour[] = token.depth > 2 ? ['bold'] : ['bold', 'cyan'];
      return wrap(renderInline(token.tokens, layout, colours), columns);
    }
    case 'hr':
      return [rule('', layout)];
    case 'code':
      // Code is not wrapped, so that it can be copied.
      return [rule(token.lang ?? '', layout), ...token.text.split('\n'), rule('', layout)];
    case 'blockquote':
      return renderBlocks(token.tokens, narrow(layout, 2)).map(
        (line) => `${paint('dim', '│')} ${line}`,
      );
    case 'list':
      return joinSpaced(token.items, (item) => renderItem(item, layout));
    case 'table':
      return renderTable(token, layout);
    default:
      return wrap(renderInline([token], layout), columns);
  }
}

function rule(label: string, { columns, paint }: Layout): string {
  const start = label && `── ${stripControls(label)} `;
  const rest = Math.min(columns, MAX_RULE_COLUMNS) - stringWidth(start);
  return paint('dim', start + '─'.repeat(Math.max(rest, 0)));
}

function narrow(layout: Layout, by: number): Layout {
  return { ...layout, columns: Math.max(layout.columns - by, MIN_COLUMNS) };
}

function renderItem({ raw, task, checked, tokens }: Tokens.ListItem, layout: Layout): string[] {
  const box = task ? `[${checked ? 'x' : ' '}] ` : '';
  const marker = `${/^\s*(\d+[.)])/.exec(raw)?.[1] ?? '•'} ${box}`;
  const [first = '', ...others] = renderBlocks(tokens, narrow(layout, marker.length));
  return [marker + first, ...others.map((line) => line && ' '.repeat(marker.length) + line)];
}

function renderTable({ header, rows, align }: Tokens.Table, layout: Layout): string[] {
  const { columns, paint } = layout;
  const names = header.map(({ tokens }) => renderInline(tokens, layout, ['bold']));
  const body = rows.map((row) => row.map(({ tokens }) => renderInline(tokens, layout)));
  const wanted = names.map((name, at) =>
    body.reduce((widest, row) => Math.max(widest, widthOfLines(row[at] ?? '')), widthOfLines(name)),
  );
  const widths = shareColumns(wanted, columns - CELL_GAP.length * (names.length - 1));
  if (!widths) {
    // Each row becomes a paragraph, with a line for each of its cells.
    const records = body.map((row) => row.map((cell, at) => `${names[at]}: ${cell}`).join('\n'));
    return wrap(records.join('\n\n') || names.join('\n'), columns);
  }
  const renderRow = (row: string[]): string[] => {
    const cells = widths.map((width, at) => wrap(row[at] ?? '', width));
    return Array.from({ length: Math.max(...cells.map(({ length }) => length)) }, (_, line) =>
      cells
        .map((cell, at) => pad(cell[line] ?? '', widths[at] ?? 0, align[at]))
        .join(paint('dim', CELL_GAP))
        .trimEnd(),
    );
  };
  const divider = paint('dim', widths.map((width) => '─'.repeat(width)).join('─┼─'));
  return [...renderRow(names), divider, ...body.flatMap(renderRow)];
}

function widthOfLines(text: string): number {
  if (text.length > MAX_INLINE_CHARS) return text.length;
  return Math.max(1, ...text.split('\n').map((line) => stringWidth(line)));
}

/** Narrow columns keep their width, and the others share the rest. Undefined if that is too little. */
function shareColumns(wanted: number[], room: number): number[] | undefined {
  for (let cap = Math.max(room, MIN_COLUMNS); cap >= MIN_COLUMNS; cap--) {
    const widths = wanted.map((width) => Math.min(width, cap));
    if (widths.reduce((sum, width) => sum + width) <= room) return widths;
  }
  return undefined;
}

function pad(text: string, width: number, side: Tokens.TableCell['align'] | undefined): string {
  const spare = Math.max(width - widthOfLines(text || ' '), 0) + (text ? 0 : 1);
  const left = side === 'right' ? spare : side === 'center' ? Math.floor(spare / 2) : 0;
  return ' '.repeat(left) + text + ' '.repeat(spare - left);
}

export function wrap(text: string, columns: number): string[] {
  return text
    .split('\n')
    .flatMap((line) =>
      line.length > MAX_INLINE_CHARS ? line : wrapAnsi(line, columns, { hard: true }).split('\n'),
    );
}

function renderInline(tokens: Token[] | undefined, layout: Layout, colours: Colour[] = []): string {
  // Each word is painted by itself, so that no colour runs into the margin of the next line. The
  // lexer can make a control character of an entity, so they are removed here as well.
  const words = (text: string, ...more: Colour[]): string =>
    stripControls(text)
      .replaceAll('\t', ' ')
      .replace(/\S+/g, (word) =>
        [...colours, ...more].reduce((painted, colour) => layout.paint(colour, painted), word),
      );
  const inner = (children: Token[], ...more: Colour[]): string =>
    renderInline(children, layout, [...new Set([...colours, ...more])]);

  function render(token: MarkedToken): string {
    switch (token.type) {
      case 'strong':
        return inner(token.tokens, 'bold');
      case 'em':
        return inner(token.tokens, 'italic');
      case 'del':
        // Many terminals cannot strike text out, and it would then seem to stand.
        return words(token.raw);
      case 'codespan': {
        const painted = words(token.text, 'cyan');
        return painted === token.text ? words(token.raw) : painted;
      }
      case 'link':
      case 'image':
        // The address is always in sight, so that a link cannot pass for another.
        return token.href.replace(/^mailto:/, '') === token.text || !token.text
          ? words(token.text || token.href, 'underline')
          : `${inner(token.tokens)} (${words(token.href, 'underline')})`;
      case 'br':
      case 'html':
        return '\n';
      case 'checkbox':
        return '';
      case 'escape':
        return words(token.text);
      case 'paragraph':
      case 'text':
        return token.tokens ? inner(token.tokens) : words(token.text);
      default:
        return words(token.raw);
    }
  }
  return known(tokens).map(render).join('');
}
