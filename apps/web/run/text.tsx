import './run.css';
import type { VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import { stringifyJson } from '#base';
import type { JsonObject } from '#protocol';
import { CopyButton } from '../ui/index.js';
import { cleanOutput, splitAtInvisible } from './characters.js';
import { t } from './texts.js';

const SHOWN_OUTPUT_CHARS = 50_000;
const NEAR_END_PX = 24;

/** Every character of a text, in the order in which a program reads them. */
export function Exact({ text }: { text: string }): VNode {
  return (
    <bdo dir="ltr">
      {splitAtInvisible(text).map((piece, at) =>
        at % 2 === 0 ? piece : <mark class="invisible-character">{piece}</mark>,
      )}
    </bdo>
  );
}

/** A call's arguments. Nothing is cut off, because that part could be the one that matters. */
export function Arguments({ input }: { input: JsonObject }): VNode {
  return (
    <dl class="arguments">
      {Object.entries(input).map(([name, value]) => (
        <div key={name}>
          <dt>
            <Exact text={name} />
          </dt>
          <dd>
            <Exact text={typeof value === 'string' ? value : stringifyJson(value, undefined, 2)} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** What a program printed. While it grows, its end stays in view unless the user has scrolled up. */
export function Output({ text, isLive }: { text: string; isLive?: boolean }): VNode {
  const box = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  const shown = useMemo(() => cleanOutput(text.slice(-SHOWN_OUTPUT_CHARS)).trimEnd(), [text]);
  useLayoutEffect(() => {
    if (isLive && isAtEnd.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [shown]);
  return (
    <div class="output">
      {text.length > SHOWN_OUTPUT_CHARS && <p class="muted small-text">{t.earlierOutput}</p>}
      <pre
        ref={box}
        role="group"
        aria-label={t.output}
        tabIndex={0}
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
          isAtEnd.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
        }}
      >
        {shown}
      </pre>
      <CopyButton text={() => cleanOutput(text)} label={t.copyOutput} />
    </div>
  );
}
