import type { VNode } from 'preact';
import { useId, useState } from 'preact/hooks';
import { parseJson, stringifyJson } from '#base';
import { ErrandError, JsonObject, type Schedule } from '#protocol';
import { clientFor } from '../lib/auth.js';
import { collect, useLoad } from '../lib/load.js';
import { FormDialog } from '../ui/form-dialog.js';
import { SelectField, TextField } from '../ui/index.js';
import { describeCron } from './cron.js';
import { t } from './texts.js';

/** The job's fields that have a control. The others are edited as JSON. */
const JOB_FIELDS = ['prompt', 'agent', 'model', 'session'];
const FIELDS = ['name', 'cron', 'timezone', 'more', ...JOB_FIELDS.map((name) => `job.${name}`)];
const MORE_EXAMPLE = '{ "repo": { "url": "https://…" }, "check": { "command": "npm test" } }';

type TextName = 'name' | 'cron' | 'timezone' | 'prompt' | 'agent' | 'model' | 'session' | 'more';
type Draft = Record<TextName, string> & Pick<Schedule, 'if_running'>;

interface EditorProps {
  /** Without one, a new schedule is made. */
  schedule?: Schedule;
  owner: string;
  onSaved: () => void;
  onClose: () => void;
}

export function ScheduleEditor({ schedule, owner, onSaved, onClose }: EditorProps): VNode {
  const client = clientFor(owner);
  const [draft, setDraft] = useState(() => toDraft(schedule));
  const lists = useId();
  const agents = useLoad((signal) => collect(client.agents({ signal })), [owner]);
  const models = useLoad((signal) => collect(client.models({ signal })), [owner]);

  async function save(): Promise<void> {
    const timing = {
      cron: draft.cron.trim(),
      timezone: draft.timezone.trim(),
      if_running: draft.if_running,
    };
    const job = toJob(draft);
    if (schedule) {
      // A change leaves the fields that it does not name, and null removes one.
      const removed = Object.fromEntries(Object.keys(schedule.job).map((name) => [name, null]));
      await client.schedules.update(schedule.name, { ...timing, job: { ...removed, ...job } });
    } else await client.schedules.create({ ...timing, name: draft.name.trim(), job });
    onSaved();
  }

  const bind = (name: TextName): { value: string; onValue: (value: string) => void } => ({
    value: draft[name],
    onValue: (value) => setDraft((old) => ({ ...old, [name]: value })),
  });
  return (
    <FormDialog
      wide
      title={schedule ? t.editTitle(schedule.name) : t.newSchedule}
      action={schedule ? t.save : t.create}
      fields={FIELDS}
      submit={save}
      onClose={onClose}
    >
      {(errorOf) => (
        <>
          {!schedule && (
            <TextField label={t.name} error={errorOf('name')} code required {...bind('name')} />
          )}
          <TextField
            label={t.prompt}
            error={errorOf('job.prompt')}
            rows={3}
            required
            {...bind('prompt')}
          />
          <div class="columns">
            <TextField
              label={t.cron}
              hint={describeCron(draft.cron) ?? t.cronHint}
              error={errorOf('cron')}
              code
              required
              {...bind('cron')}
            />
            <TextField
              label={t.timezone}
              error={errorOf('timezone')}
              list={`${lists}-zones`}
              required
              {...bind('timezone')}
            />
            <SelectField
              label={t.ifRunning}
              value={draft.if_running}
              options={(['skip', 'queue'] as const).map((value) => ({
                value,
                label: t.policies[value],
              }))}
              onValue={(if_running) => setDraft({ ...draft, if_running })}
            />
          </div>
          <div class="columns">
            <TextField
              label={t.agent}
              error={errorOf('job.agent')}
              placeholder={t.byDefault}
              list={`${lists}-agents`}
              {...bind('agent')}
            />
            <TextField
              label={t.model}
              error={errorOf('job.model')}
              placeholder={t.byDefault}
              list={`${lists}-models`}
              {...bind('model')}
            />
            <TextField
              label={t.session}
              hint={t.sessionHint}
              error={errorOf('job.session')}
              code
              {...bind('session')}
            />
          </div>
          <TextField
            label={t.more}
            hint={schedule?.secrets.length ? t.secretsKept(schedule.secrets.join(', ')) : undefined}
            error={errorOf('more')}
            placeholder={MORE_EXAMPLE}
            rows={4}
            code
            {...bind('more')}
          />
          <Suggestions id={`${lists}-zones`} names={Intl.supportedValuesOf('timeZone')} />
          <Suggestions id={`${lists}-agents`} names={agents.value?.map(({ name }) => name)} />
          <Suggestions id={`${lists}-models`} names={models.value?.map(({ name }) => name)} />
        </>
      )}
    </FormDialog>
  );
}

function Suggestions({ id, names = [] }: { id: string; names?: string[] }): VNode {
  return (
    <datalist id={id}>
      {names.map((name) => (
        <option key={name} value={name} />
      ))}
    </datalist>
  );
}

function toDraft(schedule: Schedule | undefined): Draft {
  const job = schedule?.job ?? {};
  const text = (name: string): string => (typeof job[name] === 'string' ? job[name] : '');
  const more = Object.entries(job).filter(([name]) => !JOB_FIELDS.includes(name));
  return {
    name: schedule?.name ?? '',
    cron: schedule?.cron ?? '0 3 * * *',
    timezone: schedule?.timezone ?? new Intl.DateTimeFormat().resolvedOptions().timeZone,
    if_running: schedule?.if_running ?? 'skip',
    prompt: text('prompt'),
    agent: text('agent'),
    model: text('model'),
    session: text('session'),
    more: more.length > 0 ? stringifyJson(Object.fromEntries(more), undefined, 2) : '',
  };
}

/** The server checks the fields. */
function toJob({ prompt, agent, model, session, more }: Draft): JsonObject & { prompt: string } {
  const refuse = (why: string): Error => new ErrandError('invalid_request', why, { param: 'more' });
  const others = JsonObject.safeParse(parseJson(more.trim() || '{}')).data;
  if (!others) throw refuse(t.notObject);
  const repeated = JOB_FIELDS.find((name) => name in others);
  if (repeated) throw refuse(t.hasOwnField(repeated));
  const named = Object.entries({ agent, model, session }).flatMap(([name, value]) =>
    value.trim() ? [[name, value.trim()] as const] : [],
  );
  return { ...others, ...Object.fromEntries(named), prompt };
}
