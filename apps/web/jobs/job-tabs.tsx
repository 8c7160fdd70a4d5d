// The views of a job beside its timeline.
import { Download, FileDiff, RotateCw } from 'lucide-preact';
import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { shorten, stringifyJson } from '#base';
import { hasEnded, type Job, type JobEvent } from '#protocol';
import { clientFor } from '../lib/auth.js';
import { download } from '../lib/download.js';
import { formatClock, formatNumber } from '../lib/format.js';
import { useLoad } from '../lib/load.js';
import { Code, Markdown } from '../markdown/index.js';
import { DiffView } from '../run/diff-view.js';
import { Button, Card, CopyButton, Empty, Fold, Loaded, Notice, Select } from '../ui/index.js';
import { useVirtualRows } from '../ui/virtual.js';
import { t } from './texts.js';

const MAX_SHOWN_PATCH_BYTES = 16 * 2 ** 20;
const EVENT_ROW_PX = 29;
const EVENT_LINE_CHARS = 200;

function Json({ value }: { value: unknown }): VNode {
  return <Code language="json" text={stringifyJson(value, undefined, 2)} />;
}

export function ResultTab({ job: { output, result } }: { job: Job }): VNode {
  return (
    <div class="stack">
      {result !== null && <Json value={result} />}
      {output && (
        <Card title={t.job.answer} actions={<CopyButton text={output} />}>
          <Markdown text={output} />
        </Card>
      )}
    </div>
  );
}

export function RequestTab({ job: { id, key } }: { job: Job }): VNode {
  const request = useLoad((signal) => clientFor(key).jobs.request(id, { signal }), [id]);
  return <Loaded from={request}>{(value) => <Json value={value} />}</Loaded>;
}

export function PatchTab({ job: { id, key, status } }: { job: Job }): VNode {
  const live = !hasEnded(status);
  const patch = useLoad((signal) => clientFor(key).jobs.diff(id, { live, signal }), [id, live]);
  const refresh = live && (
    <Button small icon={RotateCw} onClick={patch.reload}>
      {t.job.refresh}
    </Button>
  );
  return (
    <Loaded from={patch}>
      {(bytes) =>
        bytes.length === 0 ? (
          <Empty icon={FileDiff} title={t.job.noChanges}>
            {refresh}
          </Empty>
        ) : (
          <div class="stack">
            <div class="row">
              <span class="grow muted">{live ? t.job.livePatch : t.job.finalPatch}</span>
              {refresh}
              <Button small icon={Download} onClick={() => download(`${id}.patch`, [bytes])}>
                {t.job.download}
              </Button>
            </div>
            {bytes.length > MAX_SHOWN_PATCH_BYTES ? (
              <Notice>{t.job.patchTooLarge}</Notice>
            ) : (
              <DiffView patch={bytes} />
            )}
          </div>
        )
      }
    </Loaded>
  );
}

export function EventsTab({ job, events }: { job: Job; events: JobEvent[] }): VNode {
  const [type, setType] = useState('');
  const types = useMemo(() => [...new Set(events.map((event) => event.type))].toSorted(), [events]);
  const shown = useMemo(
    () => events.filter((event) => !type || event.type === type),
    [events, type],
  );
  const list = useVirtualRows<HTMLOListElement>(shown.length, EVENT_ROW_PX);
  const [unfolded] = useState(() => new Set<number>());
  const save = (): void =>
    download(
      `${job.id}.jsonl`,
      events.map((event) => `${stringifyJson(event)}\n`),
    );
  return (
    <div class="stack">
      <div class="card-head">
        <Select
          aria-label={t.job.eventType}
          value={type}
          onValue={setType}
          options={[
            { value: '', label: t.job.allEvents },
            ...types.map((value) => ({ value, label: value })),
          ]}
        />
        <Button small icon={Download} onClick={save}>
          {t.job.download}
        </Button>
      </div>
      <ol
        ref={list.ref}
        class="events panel"
        aria-label={t.tabs.events}
        style={{ paddingBlock: `${list.before}px ${list.after}px` }}
      >
        {list.drawn.map(({ index }) => {
          const event = shown[index];
          return (
            event && (
              <li key={event.id} ref={list.measure} data-index={index}>
                <EventRow event={event} unfolded={unfolded} />
              </li>
            )
          );
        })}
      </ol>
    </div>
  );
}

function EventRow({ event, unfolded }: { event: JobEvent; unfolded: Set<number> }): VNode {
  const { id, at, type, data } = event;
  const summary = (
    <>
      <span class="event-id muted numeric">{formatNumber(id)}</span>
      <span class="muted numeric wide-only">{formatClock(at)}</span>
      <span class="event-type">{type}</span>
      <span class="grow muted truncate">{shorten(stringifyJson(data), EVENT_LINE_CHARS)}</span>
    </>
  );
  return (
    <Fold
      summary={summary}
      open={unfolded.has(id)}
      onToggle={(isOpen) => (isOpen ? unfolded.add(id) : unfolded.delete(id))}
    >
      <Json value={event} />
    </Fold>
  );
}
