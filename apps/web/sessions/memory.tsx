import { Sparkles } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { oneLine } from '#base';
import type { Lesson, RecentStep, Summary } from '#protocol';
import { clientFor, mayChange } from '../lib/auth.js';
import { useLoad, useTask } from '../lib/load.js';
import { useRefreshEvery, useRefreshOnJobs } from '../lib/refresh.js';
import { Badge, Button, Card, Loaded, Time, toast } from '../ui/index.js';
import { t } from './texts.js';

const NOTE_KINDS = ['decisions', 'constraints', 'pending', 'failed_approaches'] as const;
const STEP_CHARS = 300;
/** A summary is made in the background, and nothing announces it. */
const POLL_MS = 1000;
const SUMMARY_WAIT_MS = 60_000;

export function Memory({ session, owner }: { session: string; owner: string }): VNode {
  const { sessions } = clientFor(owner);
  const memory = useLoad((signal) => sessions.memory(session, { signal }), [owner, session]);
  useRefreshOnJobs(memory, (job) => job.session === session);

  const madeAt = memory.value?.summary?.created_at;
  const [request, setRequest] = useState<{ replaces: string | undefined }>();
  const isAwaited = request !== undefined && request.replaces === madeAt;
  const summarise = useTask(async () => {
    await sessions.distill(session);
    setRequest({ replaces: madeAt });
  });
  useRefreshEvery(memory, isAwaited ? POLL_MS : undefined);
  useEffect(() => {
    if (!isAwaited) return undefined;
    const timer = setTimeout(() => {
      setRequest(undefined);
      toast(t.notSummarised, 'danger');
    }, SUMMARY_WAIT_MS);
    return () => clearTimeout(timer);
  }, [isAwaited]);

  const actions = (
    <div class="row muted small-text">
      <span role="status">{isAwaited ? t.summarising : madeAt && <When at={madeAt} />}</span>
      {mayChange(owner) && (
        <Button
          small
          icon={Sparkles}
          busy={summarise.isBusy || isAwaited}
          onClick={() => summarise.run()}
        >
          {t.summarise}
        </Button>
      )}
    </div>
  );
  return (
    <Loaded from={memory}>
      {({ summary, lessons, recent }) => (
        <>
          <Card title={t.summary} actions={actions}>
            {summary ? <Notes summary={summary} /> : <p class="muted">{t.noSummary}</p>}
          </Card>
          <Card title={t.lessons}>
            <Entries rows={lessons.map(lessonRow)} empty={t.noLessons} />
          </Card>
          <Card title={t.recent}>
            <Entries rows={recent.toReversed().map(stepRow)} empty={t.noSteps} />
          </Card>
        </>
      )}
    </Loaded>
  );
}

function Notes({ summary }: { summary: Summary }): VNode {
  return (
    <div class="columns memory-notes">
      {NOTE_KINDS.filter((kind) => summary[kind].length > 0).map((kind) => (
        <div key={kind}>
          <h3 class="muted small-text">{t.notes[kind]}</h3>
          <ul>
            {summary[kind].map((note) => (
              <li class="plain-text">{note}</li>
            ))}
          </ul>
        </div>
      ))}
    </div>
  );
}

function Entries({ rows, empty }: { rows: VNode[]; empty: string }): VNode {
  return rows.length > 0 ? <ul class="memory-entries">{rows}</ul> : <p class="muted">{empty}</p>;
}

function lessonRow({ type, summary, count, lastSeen }: Lesson): VNode {
  const isSolution = type === 'solution';
  return (
    <li>
      <Badge tone={isSolution ? 'success' : 'danger'}>{isSolution ? t.solution : t.error}</Badge>
      <span class="plain-text">{summary}</span>
      <span class="muted small-text">
        {t.seen(count)} · <When at={lastSeen} />
      </span>
    </li>
  );
}

function stepRow({ type, toolName, content, ts }: RecentStep): VNode {
  const isError = type === 'error';
  return (
    <li>
      <Badge tone={isError ? 'danger' : 'success'}>{isError ? t.error : t.success}</Badge>
      <code class="plain-text">
        {[toolName, oneLine(content, STEP_CHARS)].filter(Boolean).join(': ')}
      </code>
      <span class="muted small-text">
        <When at={ts} />
      </span>
    </li>
  );
}

/** Another program may have written the memory folder, so a time can be any text. */
function When({ at }: { at: string }): VNode {
  return Number.isNaN(Date.parse(at)) ? <>{at}</> : <Time at={at} />;
}
