import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Redis } from 'ioredis';
import { z } from 'zod';
import { EndStatus, JobStatus, NewerFormatError, StandingAnswers, Usage } from '#protocol';
import { JobView } from './jobs/record.js';
import { keys, keysInLua } from './keys.js';
import { Hash, orUnavailable, pairUp } from './redis.js';

const text = z.string();
const texts = z.array(text);
const number = z.number();
const flag = z.boolean();

type Verdict<Name extends string, Values extends z.ZodRawShape> = z.ZodObject<
  Values & { verdict: z.ZodLiteral<Name>; due: typeof texts }
>;

/** One kind of reply. `due` lists the tasks that the script has made due. */
function reply<const Name extends string, Values extends z.ZodRawShape>(
  verdicts: Name | Name[],
  values: Values,
): Verdict<Name, Values> {
  return z.object({
    ...values,
    verdict: z.literal<Name[]>(Array<Name>().concat(verdicts)),
    due: texts,
  });
}

function script<Args extends z.ZodRawShape, const Replies extends [z.ZodObject, ...z.ZodObject[]]>(
  args: Args,
  ...replies: Replies
): { args: z.ZodObject<Args>; reply: z.ZodDiscriminatedUnion<Replies> } {
  return { args: z.object(args), reply: z.discriminatedUnion('verdict', replies) };
}

const owned = { job: text, owner: text };
const page = { key: text, count: number, after: text.optional() };
const SessionDraft = z.object({ id: text, name: text, ttl: number.optional(), distill: flag });
const spent = z.array(Usage.extend({ model: text, jobs: number, usd: number.optional() }));
const Caller = z.object({
  if_busy: text,
  cap: z.union([number, z.enum(['share', 'all'])]),
  max_queued: number,
  daily: z.object({ tokens: number.optional(), usd: number.optional() }),
  webhook: text.optional(),
  idempotency: z.object({ digest: text, fingerprint: text }).optional(),
});

const done = reply('done', {});
const fenced = reply('fenced', {});
const missing = reply('missing', {});
const foundSession = reply('found', { session: Hash });
const granted = reply('granted', {
  view: JobView,
  session: Hash,
  log: texts,
  start_by: text.optional(),
});

/** The arguments and replies of each script. The header of lua/NAME.lua says what they mean. */
const SCRIPTS = {
  announce: script({ worker: text, slots: number, for_ms: number }, done),
  append: script(
    {
      ...owned,
      number,
      advanced: flag,
      spent,
      actions: z.array(z.object({ id: text, place: number, wait_ms: number })),
    },
    reply('stored', { cancel: text.optional(), outcome: text.optional() }),
    fenced,
  ),
  archived: script({ job: text, events: number, final_at: number }, reply(['done', 'gone'], {})),
  cancel: script({ job: text }, done),
  claim: script(
    { ...owned, run: number, attempt: number, worker: text, lost: text, spent: text },
    granted,
    reply(['stale', 'deferred'], {}),
  ),
  'count-request': script(
    { key: text, limit: number, id: text },
    reply('passed', {}),
    reply('limited', { wait_ms: number }),
  ),
  decline: script({ ...owned, worker: text.optional(), start_by: text.optional() }, done),
  'delete-session': script({ key: text, name: text }, foundSession, missing),
  distill: script({ session: text }, done),
  end: script({ ...owned, status: EndStatus, retention_ms: number }, reply('ended', {}), fenced),
  'expire-session': script({ session: text }, done),
  forget: script({ job: text }, reply(['done', 'live'], {})),
  'get-job': script({ job: text }, reply('found', { view: JobView }), missing),
  'list-jobs': script(
    { ...page, status: JobStatus.optional(), session: text.optional() },
    reply('found', { ids: texts }),
  ),
  'list-sessions': script(page, reply('found', { sessions: z.array(Hash) })),
  'open-session': script(
    { key: text, name: text, touch: flag.optional(), draft: SessionDraft.optional() },
    foundSession,
    missing,
  ),
  overdue: script({ job: text, outcome: text }, done),
  park: script(
    { ...owned, blocked_on: text, keeps_slot: flag },
    reply(['parked', 'fenced'], {}),
    reply('lingering', { length: number }),
    reply('refused', { cancel: text.optional(), log: texts }),
  ),
  ping: script({ keeps_format: z.literal(true) }, done),
  'read-log': script(
    { job: text, after: number },
    reply('found', { entries: texts }),
    reply(['archived', 'missing'], {}),
  ),
  'read-usage': script(
    { key: text, first: number, last: number },
    reply('found', { days: z.array(Hash) }),
  ),
  release: script(owned, done),
  seize: script({ ...owned, has_sandbox: flag }, granted, reply('stale', {})),
  settle: script(
    {
      job: text,
      actions: z.array(z.object({ id: text, outcome: text })),
      standing: StandingAnswers,
    },
    reply('settled', { view: JobView }),
    reply('closed', {}),
  ),
  spend: script({ key: text, id: text, spent }, done),
  submit: script(
    {
      job: text,
      key: text,
      session: SessionDraft,
      queue_ms: number,
      created_at: text,
      tracked: flag.optional(),
      caller: Caller.optional(),
      parent: z.object(owned).optional(),
    },
    reply(['accepted', 'repeated'], { view: JobView }),
    reply(['repeated_deleted', 'mismatch', 'busy', 'full', 'spent', 'fenced'], {}),
  ),
  sweep: script({ count: number, lend_ms: number }, reply('taken', { tasks: texts })),
};

export type ScriptName = keyof typeof SCRIPTS;
export type ScriptArgs<Name extends ScriptName> = z.output<(typeof SCRIPTS)[Name]['args']>;
export type ScriptReply<Name extends ScriptName> = z.output<(typeof SCRIPTS)[Name]['reply']> & {
  due: string[];
};
export type Granted = z.infer<typeof granted>;

/** The same table, typed so that a name that is generic still selects its own schemas. */
const schemas: {
  [Name in ScriptName]: { args: z.ZodType<ScriptArgs<Name>>; reply: z.ZodType<ScriptReply<Name>> };
} = SCRIPTS;

const Fields = z.array(z.unknown()).transform(pairUp);
const require = createRequire(import.meta.url);

function readLua(name: string, included: Set<string>): string {
  if (included.has(name)) return '';
  included.add(name);
  return readFileSync(require.resolve(`#store/lua/${name}.lua`), 'utf8').replace(
    /^--- @include (\S+)/gm,
    (_, include: string) => readLua(`include/${include}`, included),
  );
}

export function defineScripts(redis: Redis): void {
  const prelude = keysInLua() + readLua('include/base', new Set());
  for (const name of Object.keys(SCRIPTS))
    redis.defineCommand(`errand:${name}`, {
      lua: prelude + readLua(name, new Set()),
      numberOfKeys: 0,
    });
}

/** `rest` becomes ARGV[2] and on, which no script decodes. */
export async function runScript<Name extends ScriptName>(
  redis: Redis,
  name: Name,
  args: ScriptArgs<Name>,
  rest: string[],
): Promise<ScriptReply<Name>> {
  const command: unknown = Reflect.get(redis, `errand:${name}`);
  if (typeof command !== 'function') throw new Error(`The script ${name} is not defined.`);
  const json = JSON.stringify({ ...schemas[name].args.parse(args), at: new Date().toISOString() });
  const fields = Fields.parse(
    await Promise.resolve(command.call(redis, [json, ...rest])).catch(orUnavailable),
  );
  if (fields.verdict === 'newer_format') {
    const what = `The data in Redis (${keys.format})`;
    throw new NewerFormatError(what, Number(fields.found), Number(fields.supported));
  }
  return schemas[name].reply.parse(fields);
}
