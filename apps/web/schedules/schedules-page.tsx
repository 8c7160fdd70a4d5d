import './schedules.css';
import {
  CalendarClock,
  CirclePause,
  ListChecks,
  Pause,
  Pencil,
  Play,
  Plus,
  Trash2,
  Zap,
} from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { oneLine } from '#base';
import { EVERY_KEY, type Schedule, type Tick } from '#protocol';
import { jobHref } from '../jobs/parts.js';
import { chosenKey, KeySelect } from '../keys/key-select.js';
import { clientFor, me, mayChange } from '../lib/auth.js';
import { usePages, useTask } from '../lib/load.js';
import { useRefreshEvery } from '../lib/refresh.js';
import { href, navigate } from '../lib/router.js';
import { sendOnce } from '../lib/send-once.js';
import {
  Badge,
  Button,
  confirm,
  Empty,
  Loaded,
  LoadMore,
  Menu,
  Page,
  Table,
  Time,
  type Tone,
} from '../ui/index.js';
import { describeCron } from './cron.js';
import { ScheduleEditor } from './editor.js';
import { t } from './texts.js';

/** A tick that makes no job is in no feed. */
const REFRESH_MS = 10_000;
const PROMPT_CHARS = 200;
const TICK_TONES: Record<Tick['outcome'], Tone> = {
  accepted: 'success',
  skipped: 'neutral',
  refused: 'danger',
  delayed: 'warning',
};

const idOf = ({ key, name }: Schedule): string => `${key}/${name}`;

export function SchedulesPage(): VNode {
  const owner = chosenKey();
  const pages = usePages(
    (page) => clientFor(owner).schedules.list(page),
    (schedule: Schedule) => (owner === EVERY_KEY ? idOf(schedule) : schedule.name),
    [owner],
  );
  useRefreshEvery(pages, REFRESH_MS);
  const [editing, setEditing] = useState<{ schedule?: Schedule; owner: string }>();
  const maker = owner === EVERY_KEY ? me().name : owner;

  function onSaved(): void {
    setEditing(undefined);
    pages.reload();
  }
  const menu = (schedule: Schedule): VNode => (
    <ScheduleMenu
      schedule={schedule}
      onEdit={() => setEditing({ schedule, owner: schedule.key })}
      onChange={(changed) =>
        pages.update((all) =>
          all.flatMap((one) => (idOf(one) === idOf(schedule) ? (changed ?? []) : one)),
        )
      }
    />
  );

  const actions = (
    <>
      <KeySelect seen={pages.value} />
      {mayChange(maker) && (
        <Button variant="primary" icon={Plus} onClick={() => setEditing({ owner: maker })}>
          {t.newSchedule}
        </Button>
      )}
    </>
  );
  return (
    <Page title={t.schedules} actions={actions}>
      <Loaded from={pages}>
        {(schedules) =>
          schedules.length === 0 ? (
            <Empty icon={CalendarClock} title={t.empty} text={t.emptyHint} />
          ) : (
            <Table<Schedule>
              label={t.schedules}
              rows={schedules}
              idOf={idOf}
              columns={[
                { header: t.name, cell: nameCell },
                owner === EVERY_KEY && {
                  header: t.key,
                  cell: ({ key }) => <span class="nowrap">{key}</span>,
                  secondary: true,
                },
                { header: t.when, cell: timetableCell, secondary: true },
                { header: t.next, cell: nextCell },
                { header: t.last, cell: lastTickCell, secondary: true },
                { header: t.actions, cell: menu, numeric: true, unlabelled: true },
              ]}
            />
          )
        }
      </Loaded>
      <LoadMore pages={pages} />
      {editing && (
        <ScheduleEditor {...editing} onSaved={onSaved} onClose={() => setEditing(undefined)} />
      )}
    </Page>
  );
}

function nameCell({ name, job, last_tick }: Schedule): VNode {
  return (
    <div class="schedule-cell">
      <strong>{name}</strong>
      <span class="muted schedule-prompt">
        {typeof job.prompt === 'string' && oneLine(job.prompt, PROMPT_CHARS)}
      </span>
      {last_tick?.error && <span class="field-error">{last_tick.error.message}</span>}
    </div>
  );
}

function timetableCell({ cron, timezone }: Schedule): VNode {
  return (
    <div class="schedule-cell">
      <span>{describeCron(cron)}</span>
      <span class="muted small-text">
        <code class="schedule-cron">{cron}</code> {timezone}
      </span>
    </div>
  );
}

function nextCell({ next_at }: Schedule): VNode {
  return next_at ? <Time at={next_at} /> : <Badge icon={CirclePause}>{t.paused}</Badge>;
}

function lastTickCell({ key, last_tick: tick, last_job }: Schedule): VNode | string {
  if (!tick) return '–';
  const badge = <Badge tone={TICK_TONES[tick.outcome]}>{t.outcomes[tick.outcome]}</Badge>;
  return (
    <div class="schedule-tick">
      {tick.outcome === 'accepted' && last_job ? (
        <a href={jobHref({ id: last_job, key })}>{badge}</a>
      ) : (
        badge
      )}
      <Time at={tick.at} />
    </div>
  );
}

interface ScheduleMenuProps {
  schedule: Schedule;
  onEdit: () => void;
  /** Gets nothing if the schedule was deleted. */
  onChange: (changed?: Schedule) => void;
}

function ScheduleMenu({
  schedule: { key, name, paused },
  onEdit,
  onChange,
}: ScheduleMenuProps): VNode {
  const { schedules } = clientFor(key);
  const start = useTask(async () =>
    navigate(jobHref(await sendOnce([key, name], (once) => schedules.run(name, once)))),
  );
  const toggle = useTask(async () => onChange(await schedules.update(name, { paused: !paused })));
  const deletion = useTask(async () => {
    if (!(await confirm({ title: t.deleteTitle(name), text: t.deleteText, action: t.delete })))
      return;
    await schedules.delete(name);
    onChange();
  });
  const jobs = href('/jobs', { schedule: name, key: me().admin ? key : undefined });
  const isWritable = mayChange(key);
  return (
    <Menu
      small
      label={t.actionsFor(name)}
      items={[
        isWritable && { label: t.run, icon: Zap, onSelect: start.run },
        isWritable && {
          label: paused ? t.resume : t.pause,
          icon: paused ? Play : Pause,
          onSelect: toggle.run,
        },
        isWritable && { label: t.edit, icon: Pencil, onSelect: onEdit },
        { label: t.seeJobs, icon: ListChecks, onSelect: () => navigate(jobs) },
        isWritable && { label: t.delete, icon: Trash2, danger: true, onSelect: deletion.run },
      ]}
    />
  );
}
