// One turn: the prompt, what the agent said and did, and how it ended.
import { Check, CircleStop, RotateCw } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { type Job, totalTokens } from '#protocol';
import { formatDuration, formatUsd } from '../lib/format.js';
import { href } from '../lib/router.js';
import { nameFailure } from '../run/texts.js';
import { Button, Notice, Spinner } from '../ui/index.js';
import { BlockView, isQuiet } from './block-view.js';
import { UserMessage } from './message.js';
import { t } from './texts.js';
import { findImages, isLive, listBlocks, readPrompt, type Turn } from './turn.js';

/** A turn with more blocks than this shows its last ones, and a button for more. */
const BLOCKS_AT_ONCE = 200;

interface TurnViewProps {
  turn: Turn;
  /** Offered if the turn has failed. */
  onRetry?: (id: string) => void;
}

export function TurnView({ turn, onRetry }: TurnViewProps): ComponentChildren {
  const [room, setRoom] = useState(BLOCKS_AT_ONCE);
  // Only the live turn changes as text arrives, so the others are not drawn again.
  return useMemo(() => {
    const blocks = listBlocks(turn);
    const hidden = Math.max(0, blocks.length - room);
    const ended = turn.progress?.ended;
    const prompt = readPrompt(turn);
    return (
      <article class="turn">
        {prompt.text && <UserMessage {...prompt} />}
        {hidden > 0 && <ShowMore hidden={hidden} onClick={() => setRoom(room + BLOCKS_AT_ONCE)} />}
        {blocks.slice(hidden).map((block, index) => (
          <BlockView
            key={hidden + index}
            block={block}
            images={findImages(turn, block)}
            ended={ended}
          />
        ))}
        {isLive(turn) && <Activity turn={turn} />}
        {ended && <Ending job={ended} onRetry={onRetry} />}
      </article>
    );
  }, [turn, room, onRetry]);
}

function ShowMore({ hidden, onClick }: { hidden: number; onClick: () => void }): VNode {
  return (
    <Button class="load-more" small onClick={onClick}>
      {t.earlierSteps(hidden)}
    </Button>
  );
}

function Activity({ turn: { progress, job } }: { turn: Turn }): VNode {
  const { step, blocks = [] } = progress ?? {};
  const isAsking = blocks.some((block) => block.type === 'call' && block.action);
  const working = step || job?.status === 'running' ? t.working : t.queued;
  return (
    <p class="turn-line">
      {!isAsking && <Spinner />}
      {isAsking ? t.waitingForYou : working}
      {step && !isQuiet() && <span>{t.step(step.step, step.max)}</span>}
    </p>
  );
}

function Ending({ job, onRetry }: { job: Job; onRetry?: (id: string) => void }): VNode {
  const { id, error, status, usage, started_at: startedAt, ended_at: endedAt } = job;
  const link = <a href={href(['jobs', id])}>{t.details}</a>;
  if (error) {
    const retry = onRetry && (
      <Button small icon={RotateCw} onClick={() => onRetry(id)}>
        {t.retry}
      </Button>
    );
    return (
      <Notice tone="danger" title={nameFailure(error.code)} action={retry}>
        <p>
          {error.message} {link}
        </p>
      </Notice>
    );
  }
  const isDone = status === 'completed';
  return (
    <p class="turn-line">
      <span class={`turn-outcome tone-${isDone ? 'success' : 'warning'}`}>
        {isDone ? <Check aria-hidden /> : <CircleStop aria-hidden />}
        {isDone ? t.done : t.stopped}
      </span>
      {startedAt && endedAt && (
        <span>{formatDuration(Date.parse(endedAt) - Date.parse(startedAt))}</span>
      )}
      {job.steps > 1 && <span>{t.tokens(totalTokens(usage))}</span>}
      {Boolean(usage.usd) && <span>{formatUsd(usage.usd)}</span>}
      {link}
    </p>
  );
}
