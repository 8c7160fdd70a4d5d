import { createReadStream } from 'node:fs';
import { appendFile, writeFile } from 'node:fs/promises';
import { basename, relative, sep } from 'node:path';
import type { Readable } from 'node:stream';
import { getStreamAsBuffer, MaxBufferError } from 'get-stream';
import { messageOf } from '#base';
import { decodeText } from '#base/disk';
import { followJob, type InputFile, type Job, type NewJob } from '#protocol';
import type { RunFlags } from '../../program.js';
import { stopRequested } from '../../signals.js';
import { createApprover } from '../../terminal/approval.js';
import { note, print, printJson } from '../../terminal/output.js';
import { createView } from '../../terminal/view.js';
import { withService, wrongUsage } from './service.js';

/** In base64, this fills the 32 MB of a request. */
const MAX_INPUT_MB = 24;

export function run(prompt: string | undefined, flags: RunFlags): Promise<number> {
  return withService(flags, async ({ jobs, patientJobs }) => {
    const request = await readRequest(prompt, flags);
    // A wrong path is found before a job has been paid for.
    if (flags.diff !== undefined) await appendFile(flags.diff, '').catch(cannotSavePatch);
    const stopped = stopRequested();
    const created = await jobs.create(request, { idempotencyKey: flags.idempotencyKey });
    const { id } = created;
    if (flags.detach) {
      if (flags.json) printJson(created);
      else print(id);
      return 0;
    }

    void stopped
      .then(() => patientJobs.cancel(id))
      .catch((error: unknown) => note(`errand: ${id} was not cancelled: ${messageOf(error)}`));
    // A pipe gets only the answer.
    const out = process.stdout.isTTY ? process.stdout : process.stderr;
    const { job } = await followJob(patientJobs, id, {
      onItem: flags.json ? undefined : createView({ out }),
      ask: createApprover({ yes: flags.yes ?? false }),
    }).catch((error: unknown) => {
      note(`The job may still be running. Try: errand watch ${id}`);
      throw error;
    });
    showResult(job, flags);
    if (flags.diff !== undefined) {
      const patch = job.changes ? await patientJobs.diff(id) : '';
      await writeFile(flags.diff, patch).catch(cannotSavePatch);
    }
    return job.status === 'completed' ? 0 : 1;
  });
}

function cannotSavePatch(error: unknown): never {
  throw wrongUsage(`Cannot write the patch: ${messageOf(error)}.`);
}

function showResult(job: Job, { json, session }: RunFlags): void {
  if (json) return printJson(job);
  if (!process.stdout.isTTY && job.output !== null) print(job.output);
  if (session === undefined) note(`To go on from here: --session ${job.session}`);
}

async function readRequest(prompt: string | undefined, flags: RunFlags): Promise<NewJob> {
  const { session, agent, model, repo, ref, check, diff, file = [], ask = [] } = flags;
  if (ref !== undefined && repo === undefined) throw wrongUsage('--ref needs --repo.');
  const token = process.env.ERRAND_REPO_TOKEN?.trim() || undefined;
  const read = createInputReader();
  const files: InputFile[] = [];
  for (const path of file) {
    const content = (await read(path, createReadStream(path))).toString('base64');
    files.push({ path: workspacePath(path), content, encoding: 'base64' });
  }
  if (prompt === undefined && process.stdin.isTTY) {
    throw wrongUsage('Give a prompt, as an argument or on standard input.');
  }
  const isPiped = prompt === undefined || prompt === '-';
  return {
    prompt: isPiped ? decodeText(await read('standard input', process.stdin)) : prompt,
    session,
    agent,
    model,
    files,
    repo: repo === undefined ? undefined : { url: repo, ref, token },
    check: check === undefined ? undefined : { command: check },
    track_changes: diff === undefined ? undefined : true,
    approvals: Object.fromEntries(ask.map((tool) => [tool, 'ask'])),
  };
}

/** A file under the current directory keeps its path, and another only its name. */
function workspacePath(path: string): string {
  const names = relative('.', path).split(sep);
  return names[0] === '..' ? basename(path) : names.join('/');
}

/** Gives a function that reads inputs, up to one limit for all of them together. */
function createInputReader(): (name: string, input: Readable) => Promise<Buffer> {
  let room = MAX_INPUT_MB * 1024 * 1024;
  return async (name, input) => {
    const bytes = await getStreamAsBuffer(input, { maxBuffer: room }).catch((error: unknown) => {
      const tooMuch = `the prompt and files may have ${MAX_INPUT_MB} MB in all`;
      const why = error instanceof MaxBufferError ? tooMuch : messageOf(error);
      throw wrongUsage(`Cannot read ${name}: ${why}.`);
    });
    room -= bytes.length;
    return bytes;
  };
}
