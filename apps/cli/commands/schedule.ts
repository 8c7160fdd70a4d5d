// errand schedule and its subcommands.
import { oneLine } from '#base';
import { JsonObject, parseRequest, type Schedule, ScheduleChanges, type Tick } from '#protocol';
import type { ClientFlags, ScheduleFlags } from '../program.js';
import { note, print, printJson, printTable } from '../terminal/output.js';
import { readFlagFields, readRequest } from './run/request.js';
import { readRepoToken, withService, wrongUsage } from './with-service.js';

const HEADINGS = ['NAME', 'KEY', 'CRON', 'TIMEZONE', 'NEXT', 'LAST TICK'];
const ERROR_CHARS = 60;

export function create(
  name: string,
  prompt: string | undefined,
  flags: ScheduleFlags,
): Promise<void> {
  return withService(flags, async ({ schedules }) => {
    const { cron, ...timing } = readTiming(flags);
    if (cron === undefined) throw wrongUsage("Say when, as with --cron '30 3 * * *'.");
    const job = await readRequest(prompt, flags);
    report(await schedules.create({ ...timing, name, cron, job, paused: flags.paused }), flags);
  });
}

export function update(
  name: string,
  prompt: string | undefined,
  flags: ScheduleFlags,
): Promise<void> {
  return withService(flags, async ({ schedules }) => {
    const before = await schedules.get(name);
    const job = await readJobChanges(before.job, prompt, flags);
    const changes = { ...readTiming(flags), job };
    if (Object.values(changes).every((value) => value === undefined))
      throw wrongUsage('Give a prompt, or a flag that says what to change.');
    const after = await schedules.update(name, changes);
    // --env replaces all the variables, since the others cannot be read to be sent again.
    const lost = before.secrets.filter((secret) => !after.secrets.includes(secret));
    if (lost.length > 0) note(`${name} no longer has these secrets: ${lost.join(', ')}.`);
    report(after, flags);
  });
}

export function setPaused(name: string, paused: boolean, flags: ClientFlags): Promise<void> {
  return withService(flags, async ({ schedules }) => {
    report(await schedules.update(name, { paused }), flags);
  });
}

export function run(name: string, flags: ClientFlags): Promise<void> {
  return withService(flags, async ({ schedules }) => {
    const job = await schedules.run(name);
    if (flags.json) printJson(job);
    else print(job.id);
  });
}

export function remove(name: string, flags: ClientFlags): Promise<void> {
  return withService(flags, async ({ schedules }) => {
    await schedules.delete(name);
    if (flags.json) printJson({ name });
    else print(`${name} is deleted. The jobs that it has made go on.`);
  });
}

export function list(flags: ClientFlags): Promise<void> {
  return withService(flags, async ({ schedules }) => {
    const rows: string[][] = [];
    for await (const schedule of schedules.list()) {
      const { name, key, cron, timezone, last_tick } = schedule;
      const last = oneLine(describeTick(last_tick), ERROR_CHARS);
      if (flags.json) printJson(schedule);
      else rows.push([name, key, oneLine(cron, Infinity), timezone, describeNext(schedule), last]);
    }
    if (rows.length > 0) printTable([HEADINGS, ...rows]);
    else if (!flags.json) note('There are no schedules.');
  });
}

export function show(name: string, flags: ClientFlags): Promise<void> {
  return withService(flags, async ({ schedules }) => {
    const schedule = await schedules.get(name);
    if (flags.json) return printJson(schedule);
    const { cron, timezone, if_running, last_tick, last_job, secrets, job } = schedule;
    printTable([
      ['cron', `${cron} (${timezone})`],
      ['if running', if_running],
      ['next', describeNext(schedule)],
      [
        'last tick',
        [last_tick && formatTime(last_tick.at, timezone), describeTick(last_tick)].join(' ').trim(),
      ],
      ['last job', last_job ?? 'none'],
      ['secrets', secrets.join(', ') || 'none'],
    ]);
    print(JSON.stringify(job, undefined, 2));
  });
}

function readTiming({ cron, timezone, ifRunning }: ScheduleFlags): Omit<ScheduleChanges, 'job'> {
  return parseRequest(ScheduleChanges, { cron, timezone, if_running: ifRunning });
}

/** A flag changes one part of its field, so that --check leaves what --protect has set. */
async function readJobChanges(
  job: JsonObject,
  prompt: string | undefined,
  flags: ScheduleFlags,
): Promise<JsonObject | undefined> {
  const { files, ...fields } = await readFlagFields(flags);
  const hasFiles = Array.isArray(files) && files.length > 0;
  const given = { ...fields, ...(prompt !== undefined && { prompt }), ...(hasFiles && { files }) };
  const changes = JsonObject.parse(JSON.parse(JSON.stringify(given)));
  for (const [name, value] of Object.entries(changes)) {
    const [before, after] = [job[name], value].map((side) => JsonObject.safeParse(side).data);
    const token = name === 'repo' ? readRepoToken() : undefined;
    if (after && name !== 'result_schema') changes[name] = { token, ...before, ...after };
  }
  return Object.keys(changes).length > 0 ? changes : undefined;
}

function report(schedule: Schedule, { json }: ClientFlags): void {
  const { name, paused, timezone } = schedule;
  if (json) printJson(schedule);
  else if (paused) print(`${name} is paused.`);
  else print(`${name} ticks next at ${describeNext(schedule)} (${timezone}).`);
}

function describeNext({ next_at, timezone }: Schedule): string {
  return next_at === null ? 'paused' : formatTime(next_at, timezone);
}

/** Swedish writes a time as 2027-01-31 09:00:00. */
function formatTime(time: string, timeZone: string): string {
  return new Date(time).toLocaleString('sv', { timeZone });
}

function describeTick(tick: Tick | null): string {
  return tick?.error ? `${tick.outcome}: ${tick.error.message}` : (tick?.outcome ?? 'none');
}
