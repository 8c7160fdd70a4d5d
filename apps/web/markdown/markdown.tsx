// A model's text is hostile. It becomes HTML, which is sanitised and then drawn element by element.
import './markdown.css';
import DOMPurify from 'dompurify';
import { type ComponentChild, h, type VNode } from 'preact';
import { useMemo, useRef } from 'preact/hooks';
import { OutsideLink } from '../ui/index.js';
import { type Block, splitBlocks } from './blocks.js';
import { Code } from './code.js';
import { t } from './texts.js';

const ALLOWED = {
  ALLOWED_TAGS: [
    ...'p br hr blockquote ul ol li input pre code strong em del a img'.split(' '),
    ...'h1 h2 h3 h4 h5 h6 table thead tbody tr th td'.split(' '),
  ],
  ALLOWED_ATTR: ['href', 'src', 'alt', 'class', 'start', 'align', 'checked'],
  RETURN_DOM_FRAGMENT: true as const,
};
const EMBEDDED_IMAGE = /^data:image\/(png|jpeg|gif|webp);base64,/;
/** Code that is still arriving keeps its colours up to this length. */
const MAX_GROWING_CHARS = 4000;

interface MarkdownProps {
  text: string;
  /** The text is still growing, so only its last blocks are parsed again. */
  streaming?: boolean;
}

export function Markdown({ text, streaming = false }: MarkdownProps): VNode {
  const earlier = useRef<Block[]>(undefined);
  const blocks = useMemo(
    () => (earlier.current = splitBlocks(text, streaming ? earlier.current : [])),
    [text, streaming],
  );
  if (!blocks) return <div class="markdown plain-text">{text}</div>;
  return (
    <div class="markdown">
      {blocks.map(({ html }, index) => {
        const isGrowing = streaming && index === blocks.length - 1;
        return <Sanitised html={html} plain={isGrowing && html.length > MAX_GROWING_CHARS} />;
      })}
    </div>
  );
}

function Sanitised({ html, plain }: { html: string; plain: boolean }): ComponentChild {
  return useMemo(() => drawChildren(DOMPurify.sanitize(html, ALLOWED), plain), [html, plain]);
}

function drawChildren(parent: Node | null, plain: boolean): ComponentChild[] {
  return [...(parent?.childNodes ?? [])].map((node) =>
    node instanceof Element ? drawElement(node, plain) : node.textContent,
  );
}

function drawElement(element: Element, plain: boolean): ComponentChild {
  const { localName: tag } = element;
  const read = (name: string): string | undefined => element.getAttribute(name) ?? undefined;
  if (tag === 'pre') {
    const language = /^language-(\S+)/.exec(element.firstElementChild?.className ?? '')?.[1];
    return <Code text={element.textContent.replace(/\n$/, '')} language={language} plain={plain} />;
  }
  const children = drawChildren(element, plain);
  if (tag === 'a') return <OutsideLink url={read('href')}>{children}</OutsideLink>;
  if (tag === 'img') return <Image url={read('src') ?? ''} alt={read('alt') ?? ''} />;
  if (tag === 'input') return element.hasAttribute('checked') ? '☑' : '☐';
  // A reply's headings are no part of the page's own outline.
  if (/^h\d$/.test(tag)) return <p class={`markdown-heading ${tag}`}>{children}</p>;
  if (tag === 'table') {
    return (
      <div class="markdown-table" tabIndex={0}>
        <table>{children}</table>
      </div>
    );
  }
  return h(tag, { start: read('start'), align: read('align') }, children);
}

/** Loading a remote image would tell its server whatever the model has put in the address. */
function Image({ url, alt }: { url: string; alt: string }): VNode {
  if (EMBEDDED_IMAGE.test(url)) return <img src={url} alt={alt} />;
  return <OutsideLink url={url}>{t.image(alt || url)}</OutsideLink>;
}
