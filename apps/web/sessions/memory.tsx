import { Sparkles } from 'lucide-preact';
import type { VNode } from 'preact';
import { oneLine } from '#base';
import type { Lesson, RecentStep } from '#protocol';
import { clientFor, mayChange } from '../lib/auth.js';
import { useLoad } from '../lib/load.js';
import { useRefreshOnJobs } from '../lib/refresh.js';
import { Badge, Button, Card, Loaded, Time } from '../ui/index.js';
import { Notes, useSummarise } from './summary.js';
import { t } from './texts.js';

const STEP_CHARS = 300;

export function Memory({ session, owner }: { session: string; owner: string }): VNode {
  const { sessions } = clientFor(owner);
  const memory = useLoad((signal) => sessions.memory(session, { signal }), [owner, session]);
  useRefreshOnJobs(memory, (job) => job.session === session);

  const madeAt = memory.value?.summary?.created_at;
  const summarise = useSummarise(session, owner, memory.reload);

  const actions = (
    <div class="row muted small-text">
      <span role="status">{summarise.isBusy ? t.summarising : madeAt && <When at={madeAt} />}</span>
      {mayChange(owner) && (
        <Button small icon={Sparkles} busy={summarise.isBusy} onClick={() => summarise.run()}>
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
