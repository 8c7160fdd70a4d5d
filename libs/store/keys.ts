/**
 * The name of every Redis key and channel. The Lua scripts get the same table. A parameter called
 * `key` is the name of an API key.
 */
export const keys = {
  format: 'errand:format',
  /** When errand first found this Redis empty. If that changes, Redis has lost its data. */
  dataset: 'errand:dataset',
  /** A channel with no listener. A message on it marks how far replicas must have come. */
  barrier: 'errand:barrier',
  /** Tasks by the time at which they are due. queue/tasks.ts says what each kind does. */
  due: 'errand:due',
  /** The keys whose due tasks wait for their turn, and those tasks. */
  lanes: 'errand:lanes',
  lane: (key: string) => `errand:key:${key}:lane`,
  /** The number of jobs in each status that is not final. */
  counts: 'errand:counts',
  /** Webhook deliveries on their way to become chores. */
  hooks: 'errand:hooks',
  /** The prefix of BullMQ's keys. */
  queues: 'errand:bull',
  /** Never exists. allow-oom.ts deletes it. */
  nothing: 'errand:nothing',

  job: (job: string) => `errand:job:${job}`,
  log: (job: string) => `errand:log:${job}`,
  actions: (job: string) => `errand:actions:${job}`,
  children: (job: string) => `errand:children:${job}`,
  /** The channel of a job's new entries. */
  events: (job: string) => `errand:events:${job}`,
  /** The channel on which a job's owner is told to check its claim. */
  nudges: 'errand:nudges',

  /** The jobs that may not start yet. lua/include/deferred.lua explains it. */
  deferred: 'errand:deferred',

  workers: 'errand:workers',
  /** The jobs that a worker has started after they had lost two others. */
  suspect: (worker: string) => `errand:suspect:${worker}`,
  /** The jobs that wait for a newer worker, and the workers that could not read one of them. */
  declined: 'errand:declined',
  decliners: (job: string) => `errand:decliners:${job}`,

  session: (session: string) => `errand:session:${session}`,
  /** A session's jobs that have not ended, in order. */
  line: (session: string) => `errand:session:${session}:line`,
  history: (session: string) => `errand:session:${session}:jobs`,
  /** The sessions of the jobs that a session's jobs delegated to. */
  subsessions: (session: string) => `errand:session:${session}:subsessions`,

  jobs: (key: string) => `errand:key:${key}:jobs`,
  status: (key: string, status: string) => `errand:key:${key}:${status}`,
  // lua/include/labels.lua explains these two.
  labels: (key: string) => `errand:key:${key}:labels`,
  unlabelled: 'errand:unlabelled',
  /** A stream of changes of status, and the channel of their ids. `key` may be `*`. */
  feed: (key: string) => `errand:feed:${key}`,
  /** The keys that have ever stored something. */
  owners: 'errand:owners',
  sessions: (key: string) => `errand:key:${key}:sessions`,
  /** The sessions that have a title. */
  titled: (key: string) => `errand:key:${key}:titled`,
  names: (key: string) => `errand:key:${key}:names`,
  idempotency: (key: string, digest: string) => `errand:key:${key}:once:${digest}`,
  requests: (key: string) => `errand:key:${key}:requests`,
  /** Requests that got a 429, and whose clients may send them again. */
  refused: (key: string) => `errand:key:${key}:refused`,
  /** Its current session and provider on agent.cpp's routes. */
  choices: (key: string) => `errand:key:${key}:choices`,
  usage: (key: string, day: string) => `errand:key:${key}:usage:${day}`,
  daily: (key: string) => `errand:key:${key}:daily`,
  disk: (key: string) => `errand:key:${key}:disk`,
  spent: (call: string) => `errand:spent:${call}`,
  token: (digest: string) => `errand:token:${digest}`,
  /** A login or a link to one, and a key's passes of that kind by the time at which they expire. */
  pass: (kind: string, digest: string) => `errand:${kind}:${digest}`,
  passes: (key: string, kind: string) => `errand:key:${key}:${kind}s`,
  /** The secrets that passes have come from, each with the name of its key. */
  passSources: 'errand:pass-sources',

  schedule: (key: string, name: string) => `errand:key:${key}:schedule:${name}`,
  /** A schedule's jobs that have not ended, in order. */
  scheduleLine: (key: string, name: string) => `errand:key:${key}:schedule:${name}:line`,
  /** The ticks an hour of each of a key's schedules, by name. */
  schedules: (key: string) => `errand:key:${key}:schedules`,
  /** The salt of the key that encrypts schedules' secrets. */
  salt: 'errand:salt',

  /** A channel's lease and status, and its cursor and chats. */
  channel: (name: string) => `errand:channel:${name}`,
  channelJournal: (name: string) => `errand:channel:${name}:journal`,
  /** The channels' names, by the time until which their status holds. */
  channels: 'errand:channels',

  // key-log.ts explains these.
  keyLog: 'errand:key-log',
  /** The channel that tells of each new entry. */
  keyChanges: 'errand:key-changes',
  /** The names that have been made, in lower case. */
  madeKeys: 'errand:made-keys',
  /** Who revoked each key. */
  revoked: 'errand:revoked',

  // lua/include/chores.lua explains these.
  chore: (chore: string) => `errand:chore:${chore}`,
  choreGroup: (group: string) => `errand:chores:${group}`,
  chorePause: (group: string) => `errand:chore-pause:${group}`,
  choreCounts: 'errand:chore-counts',
  /** The channel that names each queue that gets a chore. */
  newChores: 'errand:new-chores',

  // lua/include/memory.lua and hold.lua explain these.
  charged: 'errand:memory:charged',
  holders: 'errand:memory:holders',
  soleKey: 'errand:memory:sole-key',
  expiring: (key: string) => `errand:memory:expiring:${key}`,
  leader: (key: string) => `errand:memory:leader:${key}`,
  holding: (key: string) => `errand:memory:holding:${key}`,

  // lua/include/provider.lua and stall.lua explain these.
  route: (route: string) => `errand:route:${route}`,
  routeLine: (route: string) => `errand:route:${route}:line`,
  routePlaces: (route: string) => `errand:route:${route}:places`,
  /** The routes that are down, by the time at which they are forgotten. */
  routesDown: 'errand:routes-down',
  /** The providers' addresses that have ever answered. */
  reached: 'errand:reached',
  /** The jobs that wait for a model, by their status. */
  stalled: (status: string) => `errand:stalled:${status}`,

  // lua/include/admission.lua explains these.
  caps: 'errand:caps',
  offering: 'errand:offering',
  ready: (key: string) => `errand:key:${key}:ready`,
  slots: (key: string) => `errand:key:${key}:slots`,
  offered: (key: string) => `errand:key:${key}:offered`,
} satisfies Record<string, string | ((first: string, second: string) => string)>;

/**
 * Puts the table before a script, with only the keys that it names, since Redis builds the table at
 * every call. Each function is called here with the Lua that joins its parameters in.
 */
export function withKeys(lua: string): string {
  const named = new Set(lua.match(/keys\.\w+/g));
  const used = Object.entries(keys).filter(([name]) => named.has(`keys.${name}`));
  const fields = used.map(([name, key]) =>
    typeof key === 'string'
      ? `${name} = '${key}'`
      : `${name} = function(a, b) return '${key("' .. a .. '", "' .. b .. '")}' end`,
  );
  return `local keys = { ${fields.join(', ')} }\n${lua}`;
}
