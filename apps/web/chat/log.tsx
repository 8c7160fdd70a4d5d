// The scrolling part of a conversation.
import './log.css';
import { ArrowDown } from 'lucide-preact';
import type { ComponentChildren, RefObject, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useRetryWhenConnected, useTask } from '../lib/load.js';
import { Button, Failure, IconButton, Pending } from '../ui/index.js';
import type { Conversation, Terms } from './conversation.js';
import type { Draft } from './draft.js';
import { UserMessage } from './message.js';
import { t } from './texts.js';
import { TurnView } from './turn-view.js';

/** Within this many pixels of its end, the log counts as being there. */
const NEAR_END = 24;

interface LogProps {
  conversation: Conversation;
  draft: Draft;
  terms: Terms;
  /** What a conversation with no turns shows. */
  empty: ComponentChildren;
  /** Shown after the turns. */
  children?: ComponentChildren;
}

export function Log({ conversation, draft, terms, empty, children }: LogProps): VNode {
  const turns = conversation.turns.value;
  const error = conversation.error.value;
  const outbox = draft.outbox.value;
  const scroller = useRef<HTMLDivElement>(null);
  const { isAtEnd, setAtEnd, onScroll } = useEndPin(scroller, turns?.[0]?.id);
  const earlier = useTask(() => conversation.loadEarlier());
  const retry = useTask((id: string) => conversation.retry(id, terms));

  useLayoutEffect(() => {
    if (outbox.length > 0) setAtEnd(true);
  }, [outbox]);
  useRetryWhenConnected(error, () => conversation.open());

  return (
    <div class="log-frame">
      <div
        ref={scroller}
        class="log"
        role="log"
        aria-label={t.conversation}
        aria-busy={conversation.isStreaming.value}
        tabIndex={0}
        onScroll={onScroll}
        // What a person unfolds must stay in view, and not be pushed up by its own height.
        onClick={({ target }) =>
          target instanceof Element && target.closest('summary') && setAtEnd(false)
        }
      >
        <div class="log-content">
          {conversation.hasEarlier.value && (
            <Button class="load-more" small busy={earlier.isBusy} onClick={() => earlier.run()}>
              {t.earlier}
            </Button>
          )}
          {!turns && error === undefined && <Pending />}
          {turns?.length === 0 && outbox.length === 0 && empty}
          {turns?.map((turn, index) => (
            <TurnView
              key={turn.id}
              turn={turn}
              onRetry={index === turns.length - 1 ? retry.run : undefined}
            />
          ))}
          {outbox.map((message) => (
            <UserMessage {...message} note={t.sending} />
          ))}
          {error !== undefined && <Failure error={error} retry={() => conversation.open()} />}
          {children}
        </div>
      </div>
      {!isAtEnd && (
        <IconButton
          class="log-to-end"
          variant="default"
          icon={ArrowDown}
          label={t.toEnd}
          onClick={() => setAtEnd(true)}
        />
      )}
    </div>
  );
}

interface EndPin {
  isAtEnd: boolean;
  setAtEnd: (isAtEnd: boolean) => void;
  onScroll: () => void;
}

/** Keeps a log at its end as it grows, until the person scrolls up, and in place as its start grows. */
function useEndPin(scroller: RefObject<HTMLElement | null>, first: string | undefined): EndPin {
  const [isAtEnd, show] = useState(true);
  const last = useRef({ isPinned: true, top: 0, toEnd: 0 }).current;

  function measure(log: HTMLElement): void {
    last.top = log.scrollTop;
    last.toEnd = log.scrollHeight - log.scrollTop;
    show(last.isPinned || last.toEnd - log.clientHeight < NEAR_END);
  }

  function follow(): void {
    const log = scroller.current;
    if (!log) return;
    if (last.isPinned) log.scrollTop = log.scrollHeight;
    measure(log);
  }

  useLayoutEffect(() => {
    const log = scroller.current;
    const observer = new ResizeObserver(follow);
    for (const part of [log, log?.firstElementChild]) if (part) observer.observe(part);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    const log = scroller.current;
    if (log && !last.isPinned) log.scrollTop = log.scrollHeight - last.toEnd;
  }, [first]);

  return {
    isAtEnd,
    setAtEnd(isPinned) {
      last.isPinned = isPinned;
      follow();
    },
    onScroll() {
      const log = scroller.current;
      if (!log) return;
      // The log may have grown since it was scrolled, so only a move upwards lets go of the end.
      if (log.scrollHeight - log.scrollTop - log.clientHeight < NEAR_END) last.isPinned = true;
      else if (log.scrollTop < last.top) last.isPinned = false;
      measure(log);
    },
  };
}
