import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { cleanUp, gate, processesWith, uniqueSleep, until } from './support/basics.js';
import { collect, readEventStream, ofType } from './support/client.js';
import { after, DONE, HANG, sh } from './support/model.js';
import { Stack } from './support/stack.js';

const SHORT_LEASE = { ERRAND_LEASE_SECONDS: '2' };

let stack;
let client;
const workers = [];

async function startWorker(env) {
  workers.push(await stack.worker(env));
  return workers.at(-1);
}

const reasons = (events) => ofType(events, 'job.resumed').map(({ data }) => data.reason);
const results = (events) => ofType(events, 'tool.ended').map(({ data }) => data.status);
const marksOf = (job) => client.file(job.session, 'marks');

beforeAll(async () => {
  stack = await Stack.open();
  ({ client } = await stack.api());
});
afterEach(() => Promise.all(workers.splice(0).map((worker) => worker.kill())));
afterAll(cleanUp);

describe('a lost worker', () => {
  test.each(['SIGKILL', 'SIGSTOP'])(
    'after %s, another worker goes on from the log and repeats nothing',
    async (signal) => {
      const first = await startWorker(SHORT_LEASE);
      const long = uniqueSleep();
      const inCommand = stack.model.play(
        sh('echo a >> marks'),
        sh(`echo b >> marks; ${long}`, 'echo c >> marks'),
        DONE,
      );
      // The reply to the first worker is there for it to act on when it wakes.
      const lost = gate();
      const inReply = stack.model.play(after(lost, sh('echo d >> marks')), DONE);
      const jobs = [
        await client.submit({ prompt: inCommand.prompt }),
        await client.submit({ prompt: inReply.prompt }),
      ];
      const live = jobs.map(({ id }) => client.events(id));
      await client.sees(jobs[1].id, 'step.started');
      await until(async () => inReply.requests[0] && (await marksOf(jobs[0])) === 'a\nb\n');

      first.signal(signal);
      lost.open();
      await startWorker();
      const [command, reply] = await Promise.all(live);
      await until(() => processesWith(long).length === 0);
      await client.run({ prompt: 'Next.', session: jobs[0].session });
      const conversation = stack.conversation(jobs[0].session);
      first.signal('SIGCONT');
      await first.kill('SIGTERM');

      expect(results(command)).toEqual(['ok', 'interrupted', 'ok']);
      expect(inCommand.requests).toHaveLength(3);
      expect(inCommand.requests[2].messages.at(-2).content).toMatch(/outcome is unknown/);
      expect(ofType(reply, 'step.reset')).toHaveLength(1);
      expect(inReply.requests).toHaveLength(3);
      expect(await Promise.all(jobs.map(marksOf))).toEqual(['a\nb\nc\n', 'd\n']);
      for (const events of [command, reply]) {
        expect(reasons(events)).toEqual(['worker_lost']);
        expect(events.at(-1).type).toBe('job.completed');
        expect(await client.events(events[0].job)).toEqual(events);
      }
      expect(conversation).toHaveLength(9);
      expect(stack.conversation(jobs[0].session)).toEqual(conversation);
    },
  );

  test('a job that kills three workers fails, and its neighbours finish', async () => {
    // The neighbours make no progress before the second death, so all have two strikes.
    const neighbours = [0, 1].map(() =>
      stack.model.play((request, stream) => (workers.length < 3 ? HANG(request, stream) : DONE)),
    );
    const killer = stack.model.play(async () => {
      const round = workers.length;
      await until(() => round > 2 || neighbours.every(({ requests }) => requests.length >= round));
      workers[round - 1].signal('SIGKILL');
    });
    const jobs = await Promise.all(
      [killer, ...neighbours].map(({ prompt }) => client.submit({ prompt })),
    );
    for (let deaths = 0; deaths < 3; deaths++) {
      workers.push(stack.start('worker', SHORT_LEASE));
      await workers.at(-1).exited;
    }
    await startWorker();

    const ended = await Promise.all(jobs.map(({ id }) => client.ended(id)));
    expect(ended.map(({ status }) => status)).toEqual(['failed', 'completed', 'completed']);
    expect(ended[0].error).toMatchObject({ code: 'worker_lost', retryable: true });
    expect(killer.requests).toHaveLength(3);
  });
});

describe('SIGTERM', () => {
  test('a worker lets the call in flight finish, starts no other and hands the job over', async () => {
    // With this lease, only a handover can move the job within the test's time.
    const first = await startWorker({ ERRAND_LEASE_SECONDS: '600' });
    const { prompt, requests } = stack.model.play(
      sh('echo a >> marks; until [ -e go ]; do sleep 0.05; done', 'echo b >> marks'),
      DONE,
    );
    const job = await client.submit({ prompt });
    await until(() => marksOf(job));
    first.signal('SIGTERM');
    await first.prints(/stopping/);
    await client.send('PUT', `/v1/sessions/${job.session}/files/go`, 'now');
    expect(await first.exited).toBe(0);
    expect(await marksOf(job)).toBe('a\n');

    await startWorker();
    const events = await client.events(job.id);
    expect(results(events)).toEqual(['ok', 'ok']);
    expect(reasons(events)).toEqual(['handover']);
    expect(requests).toHaveLength(2);
  });

  test('at the deadline a call is cut short, and handovers are never strikes', async () => {
    const long = uniqueSleep();
    const command = await client.submit({ prompt: stack.model.play(sh(long), DONE).prompt });
    const slow = stack.model.play((request, stream) =>
      slow.requests.length <= 3 ? HANG(request, stream) : DONE,
    );
    const reply = await client.submit({ prompt: slow.prompt });
    for (let deploys = 1; deploys <= 3; deploys++) {
      const worker = await startWorker({ ERRAND_DRAIN_SECONDS: '0.1' });
      await until(() => slow.requests.length === deploys);
      await client.sees(command.id, 'tool.started');
      expect(await worker.kill('SIGTERM')).toBe(0);
      expect(processesWith(long)).toEqual([]);
    }

    await startWorker();
    expect(results(await client.events(command.id))).toEqual(['interrupted']);
    const events = await client.events(reply.id);
    expect(reasons(events)).toEqual(['handover', 'handover', 'handover']);
    expect(events.at(-1).type).toBe('job.completed');
  });

  test('an API ends its streams and waits, and a reader goes on at another', async () => {
    const leaving = await stack.serve({ ERRAND_DRAIN_SECONDS: '0.1' });
    const reply = gate();
    const { prompt, requests } = stack.model.play(after(reply));
    const waiting = leaving.client.post('/v1/jobs?wait=300', { prompt, session: 'deploy' });
    await until(() => requests[0]);
    const { id } = (await client.get('/v1/jobs?session=deploy')).body.data[0];
    const stream = readEventStream(await leaving.client.fetch(`/v1/jobs/${id}/events`));
    const seen = [(await stream.next()).value];

    expect(await leaving.process.kill('SIGTERM')).toBe(0);
    seen.push(...(await collect(stream)));
    expect(await waiting).toMatchObject({ status: 202, body: { id } });
    reply.open();
    await startWorker();
    seen.push(...(await client.events(id, { 'Last-Event-ID': String(seen.length) })));
    expect(seen.at(-1).type).toBe('job.completed');
    expect(seen).toEqual(await client.events(id));
  });
});
