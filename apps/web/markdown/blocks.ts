// Splits Markdown into its top-level blocks, so that a growing text is drawn again only at its end.
import { Lexer, Marked, type Token } from 'marked';
import { literalMarks } from '#base';

/** A longer text, or a longer paragraph, is shown as it is. Some Markdown costs its length squared. */
const MAX_TEXT_CHARS = 500_000;
const MAX_INLINE_CHARS = 10_000;
/**
 * A short text can stand for a huge page: a table's short rows are filled up with cells, and each use
 * of a named link repeats its address. So a text with more of these is shown as it is too.
 */
const MAX_PARTS = 10_000;
const MAX_LINK_CHARS = 1_000_000;
/** More text can still change this many last blocks: a list goes on after a blank line. */
const OPEN_BLOCKS = 3;

export interface Block {
  source: string;
  /** Not yet sanitised. */
  html: string;
}

/** HTML in the text stays text, since a model that writes `<div>` is nearly always talking about it. */
const marked = new Marked({
  breaks: true,
  extensions: [literalMarks],
  tokenizer: {
    html: () => undefined,
    // A table's cell has no other way to break a line. `false` calls the usual tokenizer.
    tag: (source) => (/^<br ?\/?>/.test(source) ? false : undefined),
  },
});

class BoundedLexer extends Lexer {
  private parts = 0;
  private linkChars = 0;

  /** Takes the text of each paragraph, heading, list item and cell. */
  override inline(source: string, tokens?: Token[]): Token[] {
    if (++this.parts > MAX_PARTS) throw new RangeError('The text has too many parts.');
    return super.inline(source, tokens);
  }

  override inlineTokens(source: string, tokens: Token[] = []): Token[] {
    if (source.length > MAX_INLINE_CHARS) tokens.push({ type: 'text', raw: source, text: source });
    else super.inlineTokens(source, tokens);
    for (const token of tokens)
      if ('href' in token) this.linkChars += `${token.href}${token.title}`.length;
    if (this.linkChars > MAX_LINK_CHARS) throw new RangeError('The links are too long.');
    return tokens;
  }
}

/**
 * The blocks of a text, or undefined if it is too large or too deeply nested. `earlier` are the blocks
 * of the text before it grew.
 */
export function splitBlocks(markdown: string, earlier: Block[] = []): Block[] | undefined {
  if (markdown.length > MAX_TEXT_CHARS) return undefined;
  const text = markdown.replaceAll(/\r\n?/g, '\n');
  const settled = earlier.slice(0, -OPEN_BLOCKS);
  const start = settled.map(({ source }) => source).join('');
  if (!text.startsWith(start)) return splitBlocks(text);
  try {
    const tokens = new BoundedLexer(marked.defaults).lex(text.slice(start.length));
    if (settled.length + tokens.length > MAX_PARTS) return undefined;
    const rest = tokens.map((token) => ({ source: token.raw, html: marked.parser([token]) }));
    return [...settled, ...rest];
  } catch {
    return undefined;
  }
}
