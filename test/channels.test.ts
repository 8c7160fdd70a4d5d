import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unlessAborted } from '#base';
import { runChannel, TransportError } from '#facades/channel';
import { openTelegram } from '#facades/telegram';
import { openWeChat } from '#facades/wechat';
import { ChannelLease, LeaseLostError } from '#store';
import { cleanUp, gate, until } from './support/basics.js';
import { BOT_NAME, startTelegram } from './support/channels/telegram.js';
import { Trap } from './support/channels/trap.js';
import { DIGITS, OWNER, WeChat } from './support/channels/wechat.js';
import { collect, ofType } from './support/client.js';
import { after, call, DONE, HANG, sh } from './support/model.js';
import { startOutboundProxy } from './support/outbound-proxy.js';
import { recordSilence, startTranscriber } from './support/recorder.js';
import { openTestService } from './support/service.js';
import { Stack } from './support/stack.js';

const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==',
  'base64',
);
const STRANGER = 666;
const GROUP = -100;
const ENV = { ERRAND_LEASE_SECONDS: '6', ERRAND_LOG_LEVEL: 'debug' };

let stack, server, admin, service, home, telegram, bot, wechat, ears, config;
let lastUser = 0;
/** Each test has a chat of its own. */
const newUser = () => ++lastUser;

function saveConfig(change) {
  change?.(config);
  // A worker that read the file while it was empty would stop every channel.
  const path = join(stack.folder, 'errand.yaml');
  writeFileSync(`${path}.new`, JSON.stringify(config));
  renameSync(`${path}.new`, path);
}

const listJobs = async (session) => (await collect(home.jobs.list({ session }))).toReversed();

const listSteers = async (id) =>
  ofType(await collect(home.jobs.events(id, { follow: false })), 'message.added');

const readStatus = async (name) =>
  (await admin.get('/v1/status')).body.channels.find((channel) => channel.name === name);
const reaches = (name, state) =>
  until(async () => {
    const status = await readStatus(name);
    return status?.state === state && status;
  });
const hears = (user, text) => until(() => bot.textsTo(user).some((one) => one.includes(text)));
const lastPrompt = ({ requests }) => JSON.stringify(requests.at(-1).messages.slice(1));

const readRecord = async (channel, chat) =>
  JSON.parse(
    await service.options.store.redis.hget(`errand:channel:${channel}:journal`, `chat:${chat}`),
  );

/** Waits until the channel has noted that the chat is being asked, and not about `earlier`. */
const isAsked = (channel, chat, earlier) =>
  until(async () => {
    const action = (await readRecord(channel, chat))?.question?.action;
    return action !== earlier && action;
  });

const connectBot = ({ token }) => openTelegram({ token, apiUrl: telegram.url, fetch });

/**
 * Runs a channel in this process, with no pauses between sends, and gives the error that ends it. Its
 * lease is free at once for the next holder.
 */
async function hold(name, transport, signal, given = {}) {
  const { trap = new Trap(0), store = service.options.store, ...overrides } = given;
  const lease = new ChannelLease(store, { name, key: 'home', leaseMs: 0 });
  await lease.hold('take', {});
  const errand = {
    ...home,
    jobs: trap.watch(home.jobs, 'create', 'message', 'cancel'),
    sessions: trap.watch(home.sessions, 'clear'),
  };
  const unpaced = { ...transport, gaps: () => ({ inChat: 0, overall: 0 }) };
  const host = {
    name,
    allow: ['*'],
    terms: {},
    transport: trap.watch(unpaced, 'poll', 'send'),
    lease: trap.watch(lease, 'write'),
    errand: async () => errand,
    countRequest: async () => undefined,
    onPoll: () => undefined,
    warn: () => undefined,
    ...overrides,
  };
  return runChannel(host, signal).catch((error) => error);
}

beforeAll(async () => {
  [stack, telegram, wechat] = await Promise.all([Stack.open(), startTelegram(), WeChat.start()]);
  ears = await startTranscriber();
  bot = telegram.addBot();
  const allow = Array.from({ length: 30 }, (_, index) => index + 1);
  const shared = { key: 'home', agent: 'companion' };
  config = {
    ...ears.config,
    keys: { home: { secrets: ['home'] }, guest: { secrets: ['guest'], agents: ['default'] } },
    channels: {
      tg: {
        ...shared,
        type: 'telegram',
        token: bot.token,
        allow,
        think: true,
        api_url: telegram.url,
      },
      wx: { ...shared, type: 'wechat', allow: ['owner'], api_url: wechat.url },
    },
  };
  saveConfig();
  stack.addAgent('companion', { recall: 'key', approvals: { 'sh(touch *)': 'ask' } });
  ({ process: server, client: admin } = await stack.serve(ENV));
  service = await openTestService({ beside: stack });
  home = await service.as('home');
});

afterEach(() => {
  const faults = [...telegram.faults.splice(0), ...wechat.faults.splice(0)];
  if (faults.length > 0) throw new Error(faults.join('\n'));
});

afterAll(cleanUp);

describe('Telegram', () => {
  test("a message makes a job in its chat's session, and a stranger is told only their id", async () => {
    const user = newUser();
    const typing = gate();
    const { prompt } = stack.model.play(after(typing, { text: 'It is **42** <b>_' }));
    bot.write(STRANGER, prompt);
    bot.write(STRANGER, '/start');
    bot.write(user, prompt);
    await until(() => bot.typing.includes(user));
    typing.open();
    await Promise.all([hears(user, '42'), hears(STRANGER, 'Your id')]);
    expect(bot.sentTo(user)).toMatchObject([
      { text: 'It is 42 <b>_', entities: [{ type: 'bold', offset: 6, length: 2 }] },
    ]);
    expect(await home.sessions.get(`tg-${user}`)).toMatchObject({ title: `tg: ${user}` });
    expect(await listJobs()).toMatchObject([
      {
        session: `tg-${user}`,
        agent: 'companion',
        prompt,
        metadata: { channel: 'tg', sender: `${user}` },
      },
    ]);
    expect(bot.textsTo(STRANGER)).toEqual([`Your id is ${STRANGER}.`]);
    expect(await readStatus('tg')).toMatchObject({
      type: 'telegram',
      state: 'running',
      problem: null,
    });
  });

  test("a chat recalls no other session, though its agent may for the key's own jobs", async () => {
    await home.sessions.distill('tg-1');
    await until(async () => JSON.stringify(await home.sessions.memory('tg-1')).includes('Noted.'));
    const own = stack.model.play(call('recall'), DONE);
    const { id } = await home.jobs.create({ prompt: own.prompt, agent: 'companion' });
    await home.jobs.wait(id);
    expect(lastPrompt(own)).toContain('session tg-1');

    const user = newUser();
    const chat = stack.model.play(call('recall'), DONE);
    bot.write(user, chat.prompt);
    await hears(user, 'Done.');
    expect(lastPrompt(chat)).toContain('Nothing was found');
  });

  test.concurrent('pictures, files and voice notes go in, and the pictures that the job made come out', async () => {
    const user = newUser();
    const scenario = stack.model.play(sh('cp inbox/*photo.jpg "my plot.png"'), DONE);
    const photo = [bot.keep(Buffer.from('small')), bot.keep(PNG)];
    bot.write(user, { photo, caption: scenario.prompt });
    await until(() => bot.sentTo(user).length === 2);
    expect(lastPrompt(scenario)).toContain('data:image/png;base64,');
    expect(bot.sentTo(user)).toMatchObject([
      { text: 'Done.' },
      { photo: { name: 'my_plot.png', bytes: PNG } },
    ]);

    const [writer, speaker, mumbler, hoarder] = [newUser(), newUser(), newUser(), newUser()];
    ears.texts.push('Good morning.');
    bot.write(speaker, { voice: bot.keep(recordSilence(1)) });
    bot.write(writer, {
      document: { ...bot.keep(Buffer.from('a,b')), file_name: '../../é x.csv' },
    });
    bot.write(mumbler, { voice: bot.keep(Buffer.from('OggS')) });
    bot.write(hoarder, { video: { file_id: 'large' } });
    await Promise.all([
      hears(writer, 'Done.'),
      hears(speaker, 'Done.'),
      hears(mumbler, 'Done.'),
      hears(hoarder, 'file is too big'),
    ]);
    const [{ prompt }] = await listJobs(`tg-${writer}`);
    const [, path] = /^\[Attached file: (inbox\/\w{8}-\.\._\.\._é_x\.csv)\]$/.exec(prompt);
    expect(String(await home.files.read(`tg-${writer}`, path))).toBe('a,b');
    expect(await listJobs(`tg-${speaker}`)).toMatchObject([
      { prompt: '[Voice note] Good morning.' },
    ]);
    expect((await listJobs(`tg-${mumbler}`))[0].prompt).toMatch(
      /voice\.ogg, which could not be transcribed: \w/,
    );
    expect(await listJobs(`tg-${hoarder}`)).toEqual([]);
  });

  test.concurrent('long answers are split and paced through a 429, and one that would flood the chat is a file', async () => {
    const [reader, flooded, gone] = [newUser(), newUser(), newUser()];
    const paragraphs = ['a', 'b'].map((letter) => `${letter} `.repeat(1500).trim());
    const flood = 'word '.repeat(6000).trim();
    bot.failures.set(reader, [[429, 'Too Many Requests: retry after 1', { retry_after: 1 }]]);
    const blocked = [403, 'Forbidden: bot was blocked by the user'];
    bot.failures.set(gone, [blocked, blocked]);
    bot.write(reader, stack.model.play({ text: paragraphs.join('\n\n') }).prompt);
    bot.write(flooded, stack.model.play({ text: flood }).prompt);
    bot.write(gone, 'Hello.');
    await server.prints(/could not be sent.*blocked by the user/);
    bot.write(gone, stack.model.play({ text: 'Welcome back.' }).prompt);
    await until(() => [reader, flooded].every((user) => bot.sentTo(user).length === 2));
    await hears(gone, 'Welcome back.');
    expect(bot.textsTo(reader)).toEqual(paragraphs);
    expect(bot.sentTo(flooded)[1].document).toEqual({
      name: 'answer.md',
      bytes: Buffer.from(flood),
    });
    expect(bot.textsTo(gone)).toEqual(['Welcome back.']);
    expect(bot.counts.hasty).toBe(0);
  });

  test.concurrent("an approval shows the whole call, and only a listed sender's press in that chat counts", async () => {
    const [user, neighbour] = [newUser(), newUser()];
    const { prompt } = stack.model.play(sh(`touch made # ${'x'.repeat(300)}\u202E`), DONE);
    bot.write(user, prompt);
    const question = await until(() => bot.sentTo(user)[0]);
    expect(question.text).toBe(`May I use sh?\ncmd: touch made # ${'x'.repeat(300)}\\u{202e}`);

    const refused = bot.press(STRANGER, question, 'Allow');
    bot.press(neighbour, { ...question, chat_id: neighbour }, 'Allow');
    await hears(neighbour, 'That question is not open.');
    await until(() => bot.answeredPresses.includes(refused));
    expect((await listJobs(`tg-${user}`))[0].actions).toHaveLength(1);

    bot.press(user, question, 'Allow');
    await hears(user, 'Done.');
    await until(() => !question.reply_markup);
    expect(await home.files.read(`tg-${user}`, 'made')).toHaveLength(0);
  });

  test.concurrent('a message during a job steers it, and the reply that it overtook is sent too', async () => {
    const user = newUser();
    const steered = gate();
    const first = stack.model.play(after(steered, { text: 'First.' }));
    const second = stack.model.play({ text: 'Second.' });
    bot.write(user, first.prompt);
    await until(() => first.requests.length);
    bot.write(user, second.prompt);
    const [job] = await listJobs(`tg-${user}`);
    await until(async () => (await listSteers(job.id)).length);
    steered.open();
    await hears(user, 'Second.');
    expect(bot.textsTo(user)).toEqual(['First.', 'Second.']);
    expect(await listJobs(`tg-${user}`)).toHaveLength(1);
  });

  test.concurrent('reasoning comes before the answer if the channel asks for it, and a failure is told', async () => {
    const [thinker, unlucky] = [newUser(), newUser()];
    bot.write(thinker, stack.model.play({ reasoning: 'Hmm.', text: 'So.' }).prompt);
    bot.write(unlucky, stack.model.play(sh('true')).prompt);
    await Promise.all([hears(thinker, 'So.'), hears(unlucky, 'Sorry, that failed.')]);
    expect(bot.textsTo(thinker)).toEqual(['💭 Hmm.', 'So.']);
    const [{ error }] = await listJobs(`tg-${unlucky}`);
    expect(bot.textsTo(unlucky)).toEqual([`Sorry, that failed. ${error.message}`]);
  });

  test.concurrent("/stop cancels the job, and in a group's topic only this bot's commands count", async () => {
    const user = newUser();
    const hanging = stack.model.play(HANG);
    const chat = { id: GROUP, type: 'supergroup' };
    const topic = { chat, is_topic_message: true, message_thread_id: 7 };
    const say = (text) => bot.write(user, { text, ...topic });
    say('/help@another_bot');
    say(hanging.prompt);
    await until(() => hanging.requests.length);
    say(`/stop@${BOT_NAME}`);
    await hears(GROUP, 'Stopped.');
    expect(bot.sentTo(GROUP)).toMatchObject([{ text: 'Stopped.', message_thread_id: 7 }]);
    expect(await listJobs(`tg-${GROUP}_7`)).toMatchObject([
      { status: 'cancelled', prompt: hanging.prompt },
    ]);
  });
});

describe('WeChat', () => {
  const told = (text) => until(() => wechat.textsTo(OWNER).some((one) => one.includes(text)));

  test('it waits for a login, which draws a code, follows a redirect and asks for the digits', async () => {
    await server.prints(/not linked yet/);
    expect(await readStatus('wx')).toMatchObject({
      state: 'stopped',
      problem: 'It is not linked yet. Run errand channel login wx.',
    });
    const login = await stack.start('channel login wx', {}, `1111\n${DIGITS}\n`).outcome();
    expect(login).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/█▀.*its owner is o9cq80/s),
      stderr: expect.stringMatching(/shows:\s+Those were wrong/),
    });
    await reaches('wx', 'running');
  });

  test('the owner is served, with encrypted media both ways', async () => {
    const scenario = stack.model.play(sh('cp inbox/*photo.jpg out.png; cat inbox/*.txt'), {
      text: '**Here**.',
    });
    wechat.write('other@im.wechat', 'Hello.');
    wechat.write(
      OWNER,
      { type: 3, voice_item: { text: scenario.prompt } },
      { type: 2, image_item: { media: wechat.keep(PNG, 'bytes') } },
      {
        type: 4,
        file_item: { media: wechat.keep(Buffer.from('机密'), 'hex'), file_name: '笔记.txt' },
      },
    );
    await until(() => wechat.sent.length === 3);
    expect(wechat.sent).toEqual([
      { to: 'other@im.wechat', text: 'Your id is other@im.wechat.' },
      { to: OWNER, text: 'Here.' },
      { to: OWNER, bytes: PNG },
    ]);
    expect(lastPrompt(scenario)).toMatch(/\[Voice note\] Play.*data:image\/png.*机密/);
    await until(() => wechat.typing.includes(2));
    expect(wechat.typing.join('')).toMatch(/^1+2$/);
  });

  test('an approval is answered by a word, and any other message refuses it and steers', async () => {
    wechat.write(OWNER, stack.model.play(sh('touch yes'), sh('touch no'), DONE).prompt);
    await told('touch yes\n\nAnswer /yes');
    const first = await isAsked('wx', OWNER);
    wechat.write(OWNER, 'Yes');
    await told('touch no');
    await isAsked('wx', OWNER, first);
    wechat.write(OWNER, stack.model.play({ text: 'As you wish.' }).prompt);
    await told('As you wish.');
    const jobs = (await listJobs()).filter(({ metadata }) => metadata.channel === 'wx');
    const { session } = jobs[0];
    expect(jobs.map((job) => job.session)).toEqual([session, session]);
    expect(session).toMatch(/^wx-[\da-f]{32}$/);
    expect(await home.files.read(session, 'yes')).toHaveLength(0);
    await expect(home.files.read(session, 'no')).rejects.toMatchObject({ code: 'not_found' });
  });

  test('a login that has ended shows in the status and to the doctor', async () => {
    wechat.endLogin();
    await reaches('wx', 'failing');
    const url = { ERRAND_URL: admin.url, ERRAND_API_KEY: 'secret-of-admin' };
    const [status, doctor] = await Promise.all([
      stack.start('status', url).outcome(),
      stack.start('doctor').outcome(),
    ]);
    expect(status.stdout).toMatch(/channels +tg \(running\), wx \(failing\)/);
    expect(status.stderr).toContain('Run errand channel login again.');
    expect(doctor.stdout).toMatch(
      /FAIL channels tg: @errand_test_bot\n +wx: The login to WeChat has ended/,
    );
  });
});

describe('a holder that freezes', () => {
  /** A message, one that steers its job, /new and a last one. The first holder freezes at an operation. */
  async function converse(operation) {
    const [name, own, trap, stop] = [
      `sweep${operation}`,
      telegram.addBot(),
      new Trap(operation),
      new AbortController(),
    ];
    await home.sessions.create({ name: `${name}-1`, distill: false });
    const frozen = hold(name, connectBot(own), stop.signal, { trap });
    const successor = trap.sprung.opened.then(() => hold(name, connectBot(own), stop.signal));
    const steered = gate();
    const [first, second, third] = [
      after(steered, { text: 'One.' }),
      { text: 'Two.' },
      { text: 'Three.' },
    ].map((turn) => stack.model.play(turn));
    const gets = (text) => until(() => own.textsTo(1).includes(text));

    own.write(1, first.prompt);
    await until(() => first.requests.length);
    own.write(1, second.prompt);
    const [{ id }] = await listJobs(`${name}-1`);
    await until(async () => (await listSteers(id)).length);
    steered.open();
    await gets('Two.');
    own.write(1, '/new');
    own.write(1, third.prompt);
    await Promise.all([gets('This is a new conversation.'), gets('Three.')]);
    await until(async () => !(await readRecord(name, 1)) && !own.unconfirmed);

    const beforeWaking = own.textsTo(1).length;
    const { sprungAt, operations } = trap;
    trap.wake();
    // Its poll, if it has one, ends with the next message.
    if (sprungAt) own.write(2, '/help');
    const ending = sprungAt && (await frozen);
    stop.abort();
    await (sprungAt ? successor : frozen);
    const texts = own.textsTo(1);
    return {
      operations,
      sprungAt,
      isFenced: !sprungAt || ending instanceof LeaseLostError,
      jobs: (await listJobs(`${name}-1`)).map(({ prompt, status }) => [
        [first, second, third].findIndex((one) => one.prompt === prompt),
        status,
      ]),
      steers: (await listSteers(id)).length,
      remembersFirst: lastPrompt(third).includes(first.prompt),
      remembersLast: JSON.stringify(await collect(home.sessions.messages(`${name}-1`))).includes(
        'Three.',
      ),
      answers: [...new Set(texts)].filter((text) => !text.includes('new conversation')),
      // Each of the two lists that send, answers and notices, can have been caught with one post.
      hasFewRepeats: texts.length <= 6 && texts.length - beforeWaking <= 1,
    };
  }

  test('before any operation, each message still has its one effect and each answer arrives', async () => {
    const { operations } = await converse(0);
    const results = [];
    for (let from = 1; from <= operations; from += 12) {
      const numbers = Array.from(
        { length: Math.min(12, operations - from + 1) },
        (_, at) => from + at,
      );
      results.push(...(await Promise.all(numbers.map(converse))));
    }
    for (const result of results) {
      expect(result).toEqual({
        ...result,
        isFenced: true,
        jobs: [
          [0, 'completed'],
          [2, 'completed'],
        ],
        steers: 1,
        remembersFirst: false,
        remembersLast: true,
        answers: ['One.', 'Two.', 'Three.'],
        hasFewRepeats: true,
      });
    }
    const kinds = results.map(({ sprungAt }) => sprungAt);
    expect(kinds).toEqual(
      expect.arrayContaining(['poll', 'write', 'create', 'message', 'send', 'clear']),
    );
  }, 180_000);
});

describe('work that has to wait', () => {
  const stop = new AbortController();
  const holders = [];
  const start = (name, transport, given) => holders.push(hold(name, transport, stop.signal, given));

  afterAll(() => {
    stop.abort();
    return Promise.all(holders);
  });

  test.concurrent('past 200 messages in a chat or 1,000 chats, a sender is told to try later', async () => {
    const own = telegram.addBot();
    for (let count = 1; count <= 202; count++) own.write(1, `${count}`);
    for (let user = 2; user <= 1001; user++) own.write(user, 'Hello.');
    const stuck = unlessAborted(gate().opened, stop.signal);
    start('backlog', connectBot(own), { errand: () => stuck });
    await until(() => own.sent.length >= 2);
    const text = expect.stringContaining('Too many messages are waiting');
    expect(own.sent).toMatchObject([
      { chat_id: 1, text },
      { chat_id: 1001, text },
    ]);
    expect((await readRecord('backlog', 1)).inbox.at(-1).text).toBe('200');
    expect((await readRecord('backlog', 1000)).inbox).toHaveLength(1);
    expect(await readRecord('backlog', 1001)).toBeNull();
  });

  test.concurrent('while Redis is full, the service keeps the messages', async () => {
    const { store } = (await openTestService({ keys: { home: {} } })).options;
    const [own, problems] = [telegram.addBot(), []];
    await store.redis.config('SET', 'maxmemory', 1);
    own.write(1, '/help');
    start('full', connectBot(own), { store, onPoll: (problem) => problems.push(problem) });
    expect(await until(() => problems[0])).toContain('Redis has no room');
    expect([own.unconfirmed, own.sent]).toEqual([1, []]);
    await store.redis.config('SET', 'maxmemory', 0);
    await until(() => own.sent.length && !own.unconfirmed);
    expect(own.textsTo(1)).toEqual([expect.stringContaining('/stop')]);
  });

  test.concurrent('a reply that WeChat holds back is sent once the user has written again', async () => {
    const own = Object.assign(await WeChat.start(), { token: 'token' });
    const transport = openWeChat({ token: own.token, url: own.url, bot: 'b2' }, fetch);
    const [refusals, hasWritten] = [[], gate()];
    // The test stands in for the minute that the channel would wait.
    const send = (...args) =>
      transport.send(...args).catch(async (error) => {
        refusals.push(error.terms);
        await hasWritten.opened;
        throw new TransportError(error.message, { ...error.terms, retryAfterSeconds: 0.001 });
      });
    own.write(OWNER, '/stop');
    own.lapsed.add(OWNER);
    start('lapsed', { ...transport, send });
    await until(() => refusals.length);
    own.write(OWNER, '/yes');
    await until(async () => (await readRecord('lapsed', OWNER)).notices.length === 2);
    hasWritten.open();
    await until(() => own.sent.length === 2);
    expect(own.textsTo(OWNER)).toEqual(['Nothing is running.', 'That question is not open.']);
    expect(refusals).toEqual([{ retryAfterSeconds: 60 }]);
    expect(own.faults).toEqual([]);
  });
});

describe('the workers', () => {
  test("edits apply at once, a channel meets its key's checks, and revoking the key stops it", async () => {
    const [guest, proxy] = [telegram.addBot(), await startOutboundProxy()];
    const settings = {
      ...config.channels.tg,
      token: guest.token,
      key: 'guest',
      allow: '*',
      proxy: proxy.url,
    };
    saveConfig(({ channels }) => {
      channels.guests = settings;
      channels.wrong = { ...settings, token: '1:AAH-secret_of_nobody' };
      delete channels.wx;
    });
    guest.write(STRANGER, 'Hello.');
    await until(() => guest.sent.length);
    expect(guest.textsTo(STRANGER)[0]).toMatch(/^Sorry, I could not take that message\..*agent/);
    expect(proxy.asked.length).toBeGreaterThan(0);
    expect((await reaches('wrong', 'failing')).problem).toContain('does not accept the token');
    await until(async () => !(await readStatus('wx')));

    saveConfig(() => (settings.agent = 'default'));
    const started = () =>
      server.logs().filter(({ channel, msg }) => channel === 'guests' && msg === 'channel started');
    await until(() => started().length === 2);
    guest.write(STRANGER, 'Hello.');
    await until(() => guest.textsTo(STRANGER).includes('Done.'));

    expect((await admin.send('DELETE', '/v1/keys/guest')).status).toBeLessThan(300);
    await until(async () => {
      const { state, worker, problem } = await readStatus('guests');
      return state === 'stopped' && worker === null && problem.includes('revoked');
    });
  });

  test('one polls, and when it is killed another delivers the answer', async () => {
    const user = newUser();
    const killed = gate();
    const scenario = stack.model.play(after(killed, { text: 'Still here.' }));
    bot.write(user, scenario.prompt);
    await until(() => scenario.requests.length);
    const second = await stack.worker(ENV);
    await second.prints(/"channel":"guests".*not working/);
    expect(bot.counts.conflicts).toBe(0);
    await server.kill();
    killed.open();
    await hears(user, 'Still here.');
    expect(bot.textsTo(user)).toEqual(['Still here.']);
    expect(await listJobs(`tg-${user}`)).toHaveLength(1);
    expect(await second.kill('SIGTERM')).toBe(0);
    expect(await service.options.store.redis.exists('errand:channel:tg')).toBe(0);
  });

  test('no token reaches a log or the output, and no warning of Node does', () => {
    const output = stack.processes.map(({ stdout, stderr }) => stdout + stderr).join('');
    expect(output).toContain('channel started');
    expect(output).not.toMatch(/AAH-secret|secret-of-wechat|context-[\da-f]{16}|s3cret/);
    expect(output).not.toContain('MaxListenersExceededWarning');
  });
});
