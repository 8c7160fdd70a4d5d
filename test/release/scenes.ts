// What the recorder asks of a release, and what the test needs to carry it on. Recordings hold these
// prompts, so a later release may add to them and may not change them.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseJson } from '#base';
import type { Answer, Client } from '../support/client.js';
import { type GitServer, startGitServer } from '../support/git-server.js';
import { call, DONE, sh } from '../support/model.js';
import { Stack } from '../support/stack.js';

export const STORED_SECRET = 'secret-of-reader';

/** The key `reader` only exists if the stored secret opens. */
export const CONFIG = { keys: { reader: { secrets: ['${secret:reader}'] } } };

const notes = [{ path: 'notes.txt', content: 'First line.\n' }];

export const REQUESTS = {
  archived: { prompt: 'Note that the code is 4817.', session: 'archived', files: notes },
  unarchived: { prompt: 'Write down the code.', session: 'unarchived', files: notes },
  remembered: { prompt: 'My cat is called Mirabelle.', session: 'remembered' },
  waiting: { prompt: 'Add a line.', session: 'waiting', files: notes, approvals: { sh: 'ask' } },
  parent: { prompt: 'Have a line added.', agent: 'lead', approvals: { sh: 'ask' } },
  interrupted: { prompt: 'Count once, then report.', session: 'interrupted' },
  queued: {
    prompt: 'Greet the reader.',
    session: 'queued',
    files: notes,
    env: { GREETING: 'Good morning' },
    // Each of these has defaults of its own, which the fingerprint of a request must not depend on.
    setup: { command: 'true' },
    check: { command: 'grep -q morning notes.txt' },
    caller_tools: [{ name: 'ask', description: 'Asks a person.' }],
  },
};

export const PUSH = { prompt: 'Push a line.', push: { branch: 'notes' } };
export const STEERED = { prompt: 'Name a colour.', message: 'Make it a shade of green.' };

/** A message to a channel, whose job asks for an approval. */
export const CHAT = { user: 4711, prompt: 'Ask me in the chat.' };

export function describeTelegram(url: string, token: string): object {
  const { user } = CHAT;
  return { type: 'telegram', token, api_url: url, key: 'admin', agent: 'careful', allow: [user] };
}

export const TRACE_ID = '0af7651916cd43dd8448eb211c80319c';

/** For `/openai/v1/responses`. What a response repeats of it is kept in the job's `origin`. */
export const RESPONSE = { model: 'default', input: 'Name a tree.', instructions: 'Be brief.' };

const TASK_PROMPT = 'Ask me twice.';

/** An A2A task that asks for two approvals. */
export const TASK = {
  message: { messageId: 'task', role: 'ROLE_USER', parts: [{ text: TASK_PROMPT }] },
  metadata: { errand: { approvals: { sh: 'ask' } } },
};

export function sendA2a(client: Client, request: object): Promise<Answer> {
  return client.post('/a2a/default/message:send', request, { 'Content-Type': 'application/json' });
}

/** The same message each time, so its `answer_id` is the same too. */
export function allowTask(taskId: string): object {
  return { message: { messageId: 'allow', taskId, role: 'ROLE_USER', parts: [{ text: 'allow' }] } };
}

/** The first release has no schedules, and answers 404 to this. */
export const SCHEDULE = {
  name: 'yearly',
  cron: '0 0 1 1 *',
  job: { prompt: 'Greet the year.', env: { GREETING: 'Happy new year' } },
  paused: true,
};

/** Two jobs of one session, without `repo.url`. The first release answers 400 to both. */
export const REPO_REQUESTS = {
  cloned: {
    prompt: 'Add a test.',
    session: 'cloned',
    repo: { depth: 0, submodules: true },
    check: { command: 'true', protect: ['tests/'], allow_new: true, clean: true },
  },
  syncing: {
    prompt: 'List the tests.',
    session: 'cloned',
    repo: { sync: true },
    setup: { command: 'touch "tests/$NAME"', env: { NAME: 'set' } },
    check: { command: 'ls tests', clean: true },
  },
};

/** A recording has this for the git server's host. It is as long as a real one, as a log needs. */
export const GIT_HOST = '127.0.0.1:00000';

export function startRepository(): Promise<GitServer> {
  return startGitServer({ 'tests/old': '' });
}

export const PASSWORD = 'password';

export async function openStack(root?: string): Promise<Stack> {
  const env = { ERRAND_SECRET_PASSWORD: PASSWORD, ERRAND_ALLOW_HOSTS: '127.0.0.1' };
  const stack = await Stack.open({ root, env });
  mkdirSync(join(stack.folder, 'agents'));
  writeFileSync(join(stack.folder, 'agents/lead.yaml'), 'tools: [sh, delegate]');
  writeFileSync(join(stack.folder, 'agents/careful.yaml'), 'approvals: { sh: ask }');
  const { model } = stack;
  for (const { prompt } of [REQUESTS.archived, REQUESTS.unarchived])
    model.playFor(prompt, sh('echo 4817 >> notes.txt'), DONE);
  model.playFor(REQUESTS.remembered.prompt, { text: 'A fine name.' });
  model.playFor(REQUESTS.waiting.prompt, sh('echo Second line. >> notes.txt'), DONE);
  model.playFor(
    REQUESTS.parent.prompt,
    call('delegate', { prompt: REQUESTS.waiting.prompt }),
    DONE,
  );
  for (const { prompt } of [REQUESTS.queued, SCHEDULE.job])
    model.playFor(prompt, sh('echo "$GREETING" >> notes.txt'), DONE);
  model.playFor(PUSH.prompt, sh('echo Pushed. >> notes.txt'), DONE);
  model.playFor(STEERED.message, { text: 'Olive.' });
  model.playFor(RESPONSE.input, { text: 'Oak.' });
  model.playFor(CHAT.prompt, sh('true'), DONE);
  model.playFor(TASK_PROMPT, sh('echo first'), sh('echo second'), DONE);
  model.playFor(REPO_REQUESTS.cloned.prompt, sh('touch tests/new'), DONE);
  model.playFor(REPO_REQUESTS.syncing.prompt, DONE);
  return stack;
}

export const COUNT_ONCE = sh('echo once >> count.txt');

/** Keeps a job's log in Redis by putting a file where its folder goes. The result removes the file. */
export function blockArchive(stack: Stack, job: string): () => void {
  const path = join(stack.data, 'jobs', job.slice(-1), job);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, '');
  return () => rmSync(path);
}

/** An answer as a recording keeps it: JSON as it is, a stream as its events, a text as its lines. */
export async function readAnswer(client: Client, path: string): Promise<unknown> {
  const { status, headers, text, body } = await client.get(path);
  if (status !== 200) return { status, text };
  if (!headers.get('content-type')?.startsWith('text/event-stream'))
    return body ?? text.split('\n');
  return (text.match(/(?<=^data: ).*/gm) ?? []).map(parseJson);
}
