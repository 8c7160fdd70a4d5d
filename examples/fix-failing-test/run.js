import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { cleanUp } from '../../dist/test/support/basics.js';
import { startGitServer } from '../../dist/test/support/git-server.js';

const { ERRAND_URL = 'http://127.0.0.1:5050', ERRAND_API_KEY, ERRAND_WEBHOOK_SECRET } = process.env;

async function call(path, init) {
  const headers = { Authorization: `Bearer ${ERRAND_API_KEY}` };
  const response = await fetch(ERRAND_URL + path, { ...init, headers });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const project = new URL('project/', import.meta.url);
const files = readdirSync(project).map((name) => [name, readFileSync(new URL(name, project))]);
const repository = await startGitServer(Object.fromEntries(files));
const receiver = createServer().listen(0, '127.0.0.1');
await once(receiver, 'listening');

try {
  const delivered = once(receiver, 'request');
  await call('/v1/jobs', {
    method: 'POST',
    body: JSON.stringify({
      prompt: 'check.js fails. Fix median.js.',
      repo: { url: repository.url },
      check: { command: 'node check.js', protect: ['check.js'] },
      result_schema: {
        type: 'object',
        properties: { cause: { type: 'string' } },
        required: ['cause'],
      },
      limits: { tokens: 100_000 },
      webhook: `http://127.0.0.1:${receiver.address().port}/`,
    }),
  });

  const [request, response] = await delivered;
  const { data: job } = new Webhook(ERRAND_WEBHOOK_SECRET).verify(
    await text(request),
    request.headers,
  );
  response.end();
  const { status, error, result, last_check, changes, usage } = job;
  console.log(JSON.stringify({ status, error, result, last_check, changes, usage }, null, 2));

  const patch = await (await call(`/v1/jobs/${job.id}/diff`)).arrayBuffer();
  execFileSync(process.execPath, ['check.js'], { cwd: repository.freshClone(Buffer.from(patch)) });
  console.error('The patch applies to a fresh clone, and the check passes there.');
} finally {
  receiver.close();
  await cleanUp();
}
