import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { JobStatus, NewerFormatError, StandingAnswers } from '#protocol';
import { allowOom } from './allow-oom.js';
import { orUnavailable } from './connection/outage.js';
import { JobView } from './jobs/record.js';
import { keys, withKeys } from './keys.js';
import { Hash, pairUp } from './redis.js';

const text = z.string();
const texts = z.array(text);
const number = z.number();
const flag = z.boolean();

/** A script's replies: for each verdict, the values that come with it. */
type Replies = Record<string, z.ZodRawShape>;

type Reply<Table extends Replies> = {
  [Verdict in keyof Table & string]: z.output<
    z.ZodObject<Table[Verdict] & { verdict: z.ZodLiteral<Verdict> }>
  >;
}[keyof Table & string];

function script<Args extends z.ZodRawShape, Table extends Replies>(
  args: Args,
  replies: Table,
): { args: z.ZodObject<Args>; reply: z.ZodType<Reply<Table>> } {
  const variants = Object.entries(replies).map(([verdict, values]) =>
    z.object({ ...values, verdict: z.literal(verdict) }),
  );
  // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- Object.entries forgets which values go with which verdict
  return { args: z.object(args), reply: z.union(variants) as unknown as z.ZodType<Reply<Table>> };
}

const leaseHolder = { name: text, owner: text };
const owned = { job: text, owner: text };
const SessionDraft = z.object({
  id: text,
  name: text,
  ttl: number.optional(),
  distill: flag,
  title: text.optional(),
  from: z.object({ name: text, within_ms: number, version: text.optional() }).optional(),
});
const OpenTick = z.object({ name: text, revision: text, due_at: number, next_at: number });
const tokens = { input_tokens: number, cached_input_tokens: number, output_tokens: number };
const spent = z.array(z.object({ ...tokens, model: text, jobs: number, usd: number.optional() }));
const Idempotency = z.object({ digest: text, fingerprint: text });
const Caller = z.object({
  by: text.optional(),
  if_busy: text,
  is_sole_key: flag,
  cap: z.union([number, z.enum(['share', 'all'])]),
  max_queued: number,
  daily: z.object({ tokens: number.optional(), usd: number.optional() }),
  webhook: text.optional(),
  idempotency: Idempotency.optional(),
  follows: text.optional(),
  retry_of: text.optional(),
  has_history: flag,
});
const OpenedAction = z.object({ id: text, place: number, wait_ms: number });
const Resolution = z.object({ id: text, outcome: text });

const sender = { route: text, key: text, job: text.optional(), wait_ms: number };

const done = {};
const view = { view: JobView };
const granted = { ...view, session: Hash, log: texts.optional() };
const held = { to_blame: number };
const pendingCopy = {
  copy: { source: text, version: text },
  uncopied: { reason: z.enum(['taken', 'missing', 'busy', 'changed', 'late']) },
};
const sessionOrMissing = { found: { session: Hash }, missing: {} };

/** The arguments and replies of each script. The header of lua/NAME.lua says what they mean. */
const SCRIPTS = {
  'add-chore': script(
    { chore: text, limits: z.array(number), repeats: flag },
    { queued: {}, full: {} },
  ),
  'add-message': script(
    {
      job: text,
      by: text,
      interrupt: flag,
      idempotency: Idempotency,
      text_bytes: number,
      image_bytes: number,
      stashed: number,
      limits: z.object({ count: number, text_bytes: number, image_bytes: number }),
      is_trial: flag,
    },
    {
      added: view,
      fits: {},
      repeated: view,
      decided: {},
      missing: {},
      refused: { reason: z.enum(['mismatch', 'deleted', 'cancelled', 'full', 'no_memory']) },
    },
  ),
  'admit-messages': script({ key: text, bytes: number }, { fits: {}, no_memory: {} }),
  announce: script({ worker: text, slots: number, for_ms: number }, { done }),
  append: script(
    {
      ...owned,
      number,
      advanced: flag,
      spent,
      actions: z.array(OpenedAction),
      bytes: number,
      stashed: number,
      labels: texts,
      is_stopping: flag,
      delivered: number.optional(),
    },
    {
      stored: { cancel: text.optional(), outcome: text.optional(), messages: text.optional() },
      held,
      early: {},
      fenced: {},
    },
  ),
  archived: script({ job: text, events: number, final_at: number }, { done, gone: {} }),
  'ask-model': script(
    { ...sender, is_starting: flag, ticket: number.optional() },
    {
      go: { is_calm: number },
      soon: { wait_ms: number, ticket: number },
      held: { cause: text },
      expired: { cause: text },
    },
  ),
  'ask-room': script({ ...owned, bytes: number }, { send: {}, held }),
  cancel: script({ job: text, by: text }, { done }),
  'cancel-revoked': script({ key: text, after: text }, { done, more: { after: text } }),
  claim: script(
    { ...owned, run: number, attempt: number, worker: text, lost: text, spent: text },
    { granted, stale: {}, deferred: {} },
  ),
  'count-request': script(
    { key: text, limit: number, id: text },
    { passed: {}, limited: { wait_ms: number } },
  ),
  decline: script({ ...owned, worker: text.optional() }, { done }),
  'clear-session': script(
    { key: text, name: text, holder: z.object(leaseHolder).optional() },
    { ...sessionOrMissing, busy: {}, fenced: {} },
  ),
  'delete-schedule': script({ key: text, name: text }, { done, missing: {} }),
  'delete-session': script({ key: text, name: text, by: text }, sessionOrMissing),
  distill: script({ session: text }, { done }),
  'end-passes': script({ key: text, source: text }, { done }),
  'drop-copy': script({ session: text }, { done }),
  end: script({ ...owned, status: text, retention_ms: number }, { ended: {}, fenced: {} }),
  'erase-session': script({ session: text, is_done: flag }, { done }),
  'expire-session': script({ session: text }, { done }),
  forget: script({ job: text }, { done, live: {} }),
  'get-job': script({ job: text }, { found: view, missing: {} }),
  'get-schedule': script(
    { key: text, name: text },
    { found: { record: Hash, now: number, live_jobs: number }, missing: {} },
  ),
  'hold-channel': script(
    {
      name: text,
      owner: text,
      lease_ms: number,
      wish: z.enum(['take', 'keep', 'release', 'decline']),
    },
    { done, taken: {} },
  ),
  'issue-token': script({ key: text, digest: text, seconds: number }, { done, no_memory: {} }),
  'list-jobs': script(
    {
      keys: texts,
      count: number,
      look_at: number,
      below: text.optional(),
      above: text.optional(),
      statuses: texts,
      session: text.optional(),
      labels: texts,
    },
    { found: { ids: texts, looked_at: number, go_on_after: text.optional() } },
  ),
  'list-sessions': script(
    { titled: flag.optional(), keys: texts, count: number, after: text.optional() },
    { found: { sessions: z.array(Hash) } },
  ),
  'miss-tick': script({ key: text, tick: OpenTick, outcome: text }, { done, fenced: {} }),
  'make-key': script(
    {
      name: text,
      by: text,
      is_taken: flag,
      limit: number,
      idempotency: Idempotency,
    },
    { made: {}, refused: { reason: z.enum(['taken', 'mismatch', 'repeated', 'full', 'revoked']) } },
  ),
  'model-answered': script(
    { route: text, address: text, took_ms: number },
    { done: { is_calm: number } },
  ),
  'model-failed': script(
    {
      ...sender,
      address: text,
      took_ms: number,
      cause: text,
      trouble: text,
      retry_after_ms: number,
      is_last: flag,
    },
    { retry: {}, held: {}, expired: {}, unknown: {}, alone: {} },
  ),
  'open-session': script(
    { key: text, name: text, touch: flag.optional(), draft: SessionDraft.optional() },
    { ...sessionOrMissing, ...pendingCopy, no_memory: {} },
  ),
  overdue: script({ job: text, outcome: text }, { done }),
  park: script(
    { ...owned, blocked_on: text, keeps_slot: flag, delivered: number },
    {
      parked: {},
      lingering: { length: number },
      refused: { cancel: text.optional(), length: number },
      fenced: {},
    },
  ),
  'pause-schedule': script({ key: text, name: text, revision: text }, { done }),
  ping: script(
    { keeps_format: z.literal(true), commands: z.record(text, number) },
    { done: { dataset: text }, forbidden: { commands: texts } },
  ),
  'purge-session': script({ session: text, after: text }, { done }),
  'read-feed': script(
    { key: text, after: text.optional(), count: number },
    { found: { changes: z.array(z.tuple([text, text, JobStatus])) }, unknown: { last: text } },
  ),
  'read-load': script(
    { key: text },
    {
      found: {
        running: number,
        queued: number,
        requests: number,
        tokens: text,
        usd: text,
        schedules: number,
        ticks: number,
      },
    },
  ),
  'read-log': script(
    { job: text, after: number },
    { found: { entries: texts }, archived: {}, missing: {} },
  ),
  'read-status': script(
    {},
    { found: { workers: texts, down: texts, channels: texts, used: number, max: number } },
  ),
  'read-usage': script(
    { key: text, first: number, last: number },
    { found: { days: z.array(Hash) } },
  ),
  'record-disk': script(
    {
      key: text,
      sizes: z.record(text, number).optional(),
      added: z.record(text, number).optional(),
      jobs_added: number.optional(),
      count: z.object({ jobs: number, ms: number }).optional(),
    },
    { recorded: { sessions: number, jobs: number, age_ms: number, count_ms: number } },
  ),
  release: script(owned, { done }),
  'revoke-key': script(
    { name: text, by: text, heirs: texts.optional() },
    { done, last_manager: {}, revoked: {} },
  ),
  'save-pass': script(
    {
      kind: text,
      key: text,
      digest: text,
      seal: text,
      source: text,
      seconds: number,
      limit: number,
    },
    { done, no_memory: {} },
  ),
  'save-schedule': script(
    {
      key: text,
      name: text,
      revision: text,
      replaces: text.optional(),
      ticks_per_hour: number,
      next_at: z.union([number, z.enum(['paused', 'same'])]),
      limits: z.object({ max_schedules: number, ticks_per_hour: number }).optional(),
      idempotency: Caller.shape.idempotency,
    },
    {
      saved: { record: Hash },
      outdated: {},
      refused: {
        reason: z.enum(['taken', 'mismatch', 'deleted', 'too_many', 'too_often', 'no_memory']),
      },
    },
  ),
  schedule: script({ task: text, in_ms: number }, { done }),
  seize: script({ ...owned, has_sandbox: flag }, { granted, stale: {} }),
  settle: script(
    { job: text, actions: z.array(Resolution), standing: StandingAnswers, by: text.optional() },
    { settled: view, closed: {}, no_memory: {} },
  ),
  spend: script({ key: text, session: text, id: text, spent }, { done }),
  stall: script(owned, { parked: {}, cancelled: {}, fenced: {} }),
  start: script({ job: text }, { done }),
  submit: script(
    {
      job: text,
      key: text,
      session: SessionDraft,
      queue_ms: number,
      created_at: text,
      tracked: flag.optional(),
      stashed: number,
      has_images: flag,
      priority: number.optional(),
      start_at: number.optional(),
      tick: OpenTick.optional(),
      labels: texts,
      agent: text.optional(),
      caller: Caller.optional(),
      parent: z.object(owned).optional(),
    },
    {
      accepted: view,
      repeated: view,
      ...pendingCopy,
      refused: {
        reason: z.enum([
          'deleted',
          'mismatch',
          'stale_tick',
          'busy',
          'has_session',
          'full',
          'spent',
          'revoked',
          'no_memory',
        ]),
      },
      fenced: {},
    },
  ),
  sweep: script(
    { count: number, per_key: number, running: z.record(text, number), lend_ms: number },
    {
      taken: {
        tasks: texts,
        owners: texts,
        more: z.enum(['now', 'later', 'none']),
        memory: z.enum(['free', 'tight', 'full']),
        holder: text.optional(),
        down: texts,
      },
    },
  ),
  'take-chore': script(
    { queue: text, owner: text, lend_ms: number, full: texts },
    { taken: { chore: text, data: text, failures: number }, none: {} },
  ),
  'take-pass': script(
    { kind: text, digest: text },
    { taken: { key: text, seal: text, source: text }, missing: {} },
  ),
  'update-chore': script(
    {
      chore: text,
      owner: text,
      due_in_ms: number.optional(),
      failures: number.optional(),
      pause: z.object({ depth: number, ms: number }).optional(),
    },
    { done },
  ),
  wake: script({ job: text }, { done }),
  'wake-line': script({ route: text }, { done }),
  'write-channel': script(leaseHolder, { done, fenced: {} }),
};

export type ScriptName = keyof typeof SCRIPTS;
export type ScriptArgs<Name extends ScriptName> = z.output<(typeof SCRIPTS)[Name]['args']>;
export type ScriptReply<Name extends ScriptName> = z.output<(typeof SCRIPTS)[Name]['reply']>;
export type Granted = z.output<z.ZodObject<typeof granted>>;

/** The same table, typed so that a name that is generic still selects its own schemas. */
const schemas: {
  [Name in ScriptName]: { args: z.ZodType<ScriptArgs<Name>>; reply: z.ZodType<ScriptReply<Name>> };
} = SCRIPTS;

const Fields = z.array(z.unknown()).transform(pairUp);
const require = createRequire(import.meta.url);
/** Most scripts share their includes, and each file is read only once. */
const luaFiles = new Map<string, string>();

function readLua(name: string, included: Set<string>): string {
  if (included.has(name)) return '';
  included.add(name);
  const source =
    luaFiles.get(name) ?? readFileSync(require.resolve(`#store/lua/${name}.lua`), 'utf8');
  luaFiles.set(name, source);
  return source.replace(/^--- @include (\S+)/gm, (_, include: string) =>
    readLua(`include/${include}`, included),
  );
}

export function defineScripts(redis: Redis): void {
  const base = readLua('include/base', new Set());
  for (const name of Object.keys(SCRIPTS)) {
    const source = readLua(name, new Set());
    const lua = withKeys(base + source);
    // A script that only reads has to stay so, to work on a Redis that takes no writes.
    const writes = /^ {2}writes /m.test(source);
    redis.defineCommand(`errand:${name}`, { lua: writes ? allowOom(lua) : lua, numberOfKeys: 0 });
  }
}

/** `rest` becomes ARGV[2] and on, which no script decodes. `due` lists the tasks made due. */
export async function runScript<Name extends ScriptName>(
  redis: Redis,
  name: Name,
  args: ScriptArgs<Name>,
  rest: string[],
): Promise<{ reply: ScriptReply<Name>; due: string[] }> {
  const command: unknown = Reflect.get(redis, `errand:${name}`);
  if (typeof command !== 'function') throw new Error(`The script ${name} is not defined.`);
  const json = JSON.stringify({ ...schemas[name].args.parse(args), at: new Date().toISOString() });
  const sent = Promise.resolve<unknown>(command.call(redis, [json, ...rest]));
  const fields = Fields.parse(await sent.catch(orUnavailable));
  if (fields.verdict === 'newer_format') {
    const what = `The data in Redis (${keys.format})`;
    throw new NewerFormatError(what, Number(fields.found), Number(fields.supported));
  }
  return { reply: schemas[name].reply.parse(fields), due: texts.parse(fields.due) };
}
