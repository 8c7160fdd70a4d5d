import './code.css';
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { useLoad } from '../lib/load.js';
import { isDeceptive } from '../run/characters.js';
import { Exact } from '../run/text.js';
import { CopyButton } from '../ui/index.js';
import { t } from './texts.js';

/** Longer code, or code with a longer line, has no colours: highlighting would stall the page. */
const MAX_HIGHLIGHTED_CHARS = 100_000;
const MAX_LINE_CHARS = 2000;

let loaded: typeof import('./highlight.js') | undefined;

interface CodeProps {
  text: string;
  /** Such as `ts` or `json`. By default it is found from `path`. */
  language?: string;
  path?: string;
  /** No colours, as for a long text that is still growing. */
  plain?: boolean;
}

/** A piece of code, with its colours and a button that copies it. */
export function Code({ text, path, language, plain }: CodeProps): VNode {
  const name = language ?? path?.split(/[./]/).at(-1);
  const isSuspect = isDeceptive(text);
  const isColoured = name !== undefined && !plain && !isSuspect && fitsHighlighter(text);
  useLoad(async () => isColoured && (loaded ??= await import('./highlight.js')), [isColoured]);
  const html = useMemo(
    () => (isColoured ? loaded?.highlight(text, name) : undefined),
    [text, name, isColoured, loaded],
  );
  return (
    <div class="code">
      <div class="code-head">
        <span class="truncate">{path ?? language}</span>
        <CopyButton text={text} label={t.copyCode} />
      </div>
      <pre tabIndex={0}>
        {html === undefined ? (
          <code key="plain">{isSuspect ? <Exact text={text} /> : text}</code>
        ) : (
          <code key="coloured" dangerouslySetInnerHTML={{ __html: html }} />
        )}
      </pre>
    </div>
  );
}

function fitsHighlighter(text: string): boolean {
  if (text.length > MAX_HIGHLIGHTED_CHARS) return false;
  return text.split('\n').every((line) => line.length <= MAX_LINE_CHARS);
}
