import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Handler, Parser } from 'htmlparser2';
import { oneLine } from '#base';

const CHUNK_CHARS = 4096;
/** The parser's work for each tag grows with the depth. */
const MAX_DEPTH = 1000;
const MAX_LINK_CHARS = 500;
const MAX_TITLE_CHARS = 300;

const UNSEEN = /^(script|style|template|svg|noscript|iframe|select|nav)$/;
const PARAGRAPH = /^(p|h[1-6]|pre|table|blockquote|article|section|hr)$/;
const LINE = /^(br|div|li|tr|dt|dd|ul|ol|dl|header|footer|main|aside|form|figure|caption|summary)$/;

export interface Page {
  title: string;
  text: string;
  /** Reading stopped before the end: there is enough text, or the page nests too deep. */
  partial: boolean;
}

/**
 * What a reader sees of a page. It is parsed in small steps and only as far as is needed.
 * html-to-text converts a page in one step, and a large one would block the worker for seconds.
 */
export async function readPage(
  html: string,
  { url, maxChars, signal }: { url: string; maxChars: number; signal: AbortSignal },
): Promise<Page> {
  const writer = new PageWriter(url);
  const parser = new Parser(writer);
  let at = 0;
  for (; at < html.length && writer.length <= maxChars && !writer.tooDeep; at += CHUNK_CHARS) {
    parser.write(html.slice(at, at + CHUNK_CHARS));
    await nextTurn(undefined, { signal });
  }
  if (at >= html.length) parser.end();
  const title = oneLine(writer.title, MAX_TITLE_CHARS);
  return { title, text: writer.text(), partial: at < html.length };
}

interface Element {
  unseen: boolean;
  verbatim: boolean;
  isTitle?: boolean;
  link?: string;
  /** The length of the text when the element opened. */
  start?: number;
}

class PageWriter implements Partial<Handler> {
  title = '';
  length = 0;
  tooDeep = false;
  private readonly parts: string[] = [];
  private readonly open: Element[] = [];
  /** The space before the next word. It is held back, so that empty elements add none. */
  private gap = '';
  private marker = '';

  constructor(private readonly url: string) {}

  text(): string {
    return this.parts.join('').trim();
  }

  onopentag(name: string, attributes: Record<string, string>): void {
    const parent = this.parent();
    const unseen = parent.unseen || UNSEEN.test(name) || 'hidden' in attributes;
    this.tooDeep ||= this.open.length >= MAX_DEPTH;
    this.open.push({
      unseen,
      verbatim: parent.verbatim || name === 'pre',
      isTitle: name === 'title',
      link: name === 'a' ? this.resolve(attributes.href) : undefined,
      start: this.length,
    });
    if (unseen) return;
    this.separate(name);
    if (name === 'li') this.marker = '- ';
    else if (/^h[1-6]$/.test(name)) this.marker = `${'#'.repeat(Number(name[1]))} `;
    else if (name === 'td' || name === 'th') this.marker += '| ';
    else if (name === 'img' && attributes.alt) this.ontext(` [${attributes.alt}] `);
  }

  onclosetag(name: string): void {
    const { unseen, link, start } = this.open.pop() ?? this.parent();
    if (unseen) return;
    if (link && this.length !== start) this.append(` (${link})`);
    if (/^(li|h[1-6]|tr)$/.test(name)) this.marker = '';
    this.separate(name);
  }

  ontext(text: string): void {
    const { unseen, verbatim, isTitle } = this.parent();
    if (unseen) return;
    if (isTitle) this.title += text;
    else if (verbatim) this.write(text);
    else {
      if (/^\s/.test(text)) this.gap ||= ' ';
      this.write(oneLine(text, Infinity));
      if (/\s$/.test(text)) this.gap ||= ' ';
    }
  }

  private parent(): Element {
    return this.open.at(-1) ?? { unseen: false, verbatim: false };
  }

  private separate(name: string): void {
    if (PARAGRAPH.test(name)) this.gap = '\n\n';
    else if (LINE.test(name) && this.gap !== '\n\n') this.gap = '\n';
    else if (name === 'td' || name === 'th') this.gap ||= ' ';
  }

  private write(text: string): void {
    if (!text) return;
    this.append(this.gap + this.marker + text);
    this.gap = '';
    this.marker = '';
  }

  private append(text: string): void {
    this.parts.push(text);
    this.length += text.length;
  }

  private resolve(href: string | undefined): string | undefined {
    // The length comes first: the time to parse a host name grows with its square.
    if (!href || href.length > MAX_LINK_CHARS || href.startsWith('#')) return undefined;
    if (!URL.canParse(href, this.url)) return undefined;
    const link = new URL(href, this.url).href;
    return link.startsWith('http') ? link : undefined;
  }
}
