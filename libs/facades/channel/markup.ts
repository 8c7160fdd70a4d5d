// Turns a model's Markdown into plain text with styled ranges. No service parses that, so no text
// can break it.
import { Marked, type MarkedToken, type Token, type Tokens } from 'marked';
import { literalMarks } from '#base';

export type Style = 'bold' | 'italic' | 'strikethrough' | 'code' | 'pre' | 'blockquote';

/** Offsets count UTF-16 units. Marks are in order of their start, and none is inside code. */
export interface Mark {
  style: Style;
  start: number;
  end: number;
  language?: string;
}

export interface RichText {
  text: string;
  marks: Mark[];
}

const marked = new Marked({ extensions: [literalMarks] });

export function plainText(text: string): RichText {
  return { text: text.toWellFormed(), marks: [] };
}

/** The lexer takes quadratic time on some texts, so the caller bounds the length. */
export function renderMarkdown(markdown: string): RichText {
  const writer = new Writer();
  try {
    writer.blocks(marked.lexer(markdown.toWellFormed()), { styles: [], indent: '' }, '\n\n');
  } catch (error) {
    // Thousands of nested quotes overflow the stack.
    if (/call stack/.test(String(error))) return plainText(markdown);
    throw error;
  }
  const { text, marks } = writer;
  return /\S/.test(text) ? { text, marks } : plainText(markdown);
}

interface Context {
  styles: Style[];
  indent: string;
  isQuoted?: boolean;
}

const INLINE_STYLES = { strong: 'bold', em: 'italic', del: 'strikethrough' } as const;
const MAX_INDENT = 12;

class Writer {
  text = '';
  readonly marks: Mark[] = [];

  blocks(tokens: Token[], context: Context, gap: string): void {
    let before = '';
    for (const token of tokens.filter(({ type }) => type !== 'space')) {
      this.text += before;
      this.write(token, context);
      before = token.type === 'checkbox' ? '' : gap;
    }
  }

  private write(given: Token, context: Context): void {
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the one extension makes only text
    const token = given as MarkedToken;
    const inline = (tokens: Token[], ...added: Style[]): void => {
      const styles = [...new Set([...context.styles, ...added])];
      for (const part of tokens) this.write(part, { ...context, styles });
    };
    switch (token.type) {
      case 'paragraph':
        return inline(token.tokens);
      case 'heading':
        return inline(token.tokens, 'bold');
      case 'strong':
      case 'em':
      case 'del':
        return inline(token.tokens, INLINE_STYLES[token.type]);
      case 'text':
        return token.tokens ? inline(token.tokens) : this.add(token.text, context.styles);
      case 'escape':
        return this.add(token.text, context.styles);
      case 'br':
        return this.add('\n');
      case 'codespan':
        return this.add(token.text, ['code']);
      case 'code':
        return this.add(token.text, ['pre'], /^[\w+#-]{1,32}/.exec(token.lang ?? '')?.[0]);
      case 'link':
      case 'image':
        // The address stays in sight, so that a text cannot hide where it leads.
        inline(token.tokens);
        return this.add(isOwnAddress(token) ? '' : ` (${token.href})`);
      case 'blockquote':
        return this.quote(token, context);
      case 'list':
        return this.list(token, context);
      case 'table':
        return this.add(token.raw.trimEnd(), ['pre']);
      default:
        return this.add(token.raw.replace(/\n+$/, ''), context.styles);
    }
  }

  /** Telegram has no quotes within quotes. */
  private quote({ tokens }: Tokens.Blockquote, context: Context): void {
    const mark: Mark = { style: 'blockquote', start: this.text.length, end: 0 };
    if (!context.isQuoted) this.marks.push(mark);
    this.blocks(tokens, { ...context, isQuoted: true }, '\n\n');
    mark.end = this.text.length;
  }

  private list({ items, ordered, start }: Tokens.List, context: Context): void {
    const indent = `${context.indent}   `.slice(0, MAX_INDENT);
    for (const [index, { tokens }] of items.entries()) {
      const bullet = ordered ? `${Number(start) + index}.` : '•';
      this.add(`${index > 0 ? '\n' : ''}${context.indent}${bullet} `);
      this.blocks(tokens, { ...context, indent }, '\n');
    }
  }

  private add(text: string, styles: Style[] = [], language?: string): void {
    const start = this.text.length;
    this.text += text;
    for (const style of styles) this.marks.push({ style, start, end: this.text.length, language });
  }
}

function isOwnAddress({ href, text }: Tokens.Link | Tokens.Image): boolean {
  return ['', 'http://', 'mailto:'].some((scheme) => href === scheme + text);
}
