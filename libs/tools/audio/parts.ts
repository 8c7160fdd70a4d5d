import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { deleteFile, readFile, type Workspace } from '#workspace';
import type { Shell } from '../host.js';
import { commandOutcome, MissingProgramError, runScript } from '../shell/command.js';

const PART_SECONDS = 600;
const BYTES_PER_SECOND = 16_000 * 2;
const WAV_HEADER_BYTES = 44;
/** Servers refuse audio that is shorter than a tenth of a second. */
const MIN_BYTES = BYTES_PER_SECOND / 10;
/** OpenAI takes 25 MB. */
const MAX_UPLOAD_BYTES = 24 * 1024 * 1024;

const CONVERT = `exec ffmpeg -nostdin -loglevel error -protocol_whitelist file -ss "$2" -i "file:$1" \
-t ${PART_SECONDS} -vn -ac 1 -ar 16000 -c:a pcm_s16le -map_metadata -1 -bitexact -f wav "file:$3"`;

export interface Part {
  bytes: Uint8Array;
  filename: string;
  /** The second at which the next part begins, unless this is the last. */
  end?: number;
}

/** A recording as 16 kHz mono WAV, which every server takes, made one part at a time. */
export async function* splitRecording(
  shell: Shell,
  given: string,
  from: number,
  signal: AbortSignal,
): AsyncGenerator<Part> {
  const { path, stats } = await readFile(shell.workspace, given, async (_, facts) => facts);
  if (stats.size === 0) throw new Error('the file is empty.');
  for (let start = from; ; start += PART_SECONDS) {
    let bytes: Buffer;
    try {
      bytes = await convert(shell, path, start, signal);
    } catch (error) {
      const fitsAsItIs =
        /\.(wav|mp3)$/i.test(path) && stats.size <= MAX_UPLOAD_BYTES && start === 0;
      if (!(error instanceof MissingProgramError && fitsAsItIs)) throw error;
      const filename = `audio${posix.extname(path).toLowerCase()}`;
      yield { bytes: await load(shell.workspace, path, signal), filename };
      return;
    }
    const sound = bytes.length - WAV_HEADER_BYTES;
    if (sound < MIN_BYTES) return;
    const isLast = sound < (PART_SECONDS - 1) * BYTES_PER_SECOND;
    yield { bytes, filename: 'audio.wav', end: isLast ? undefined : start + PART_SECONDS };
    if (isLast) return;
  }
}

async function convert(
  shell: Shell,
  path: string,
  start: number,
  signal: AbortSignal,
): Promise<Buffer> {
  // The workspace is the only place that both a command and this process can reach.
  const draft = `.errand-audio-${randomUUID()}.wav`;
  try {
    const args = [path, String(start), draft];
    const result = await runScript(shell, { needs: 'ffmpeg', script: CONVERT, args }, signal);
    const { status, output } = commandOutcome(result, shell.commandSeconds);
    if (status !== 'ok')
      throw new Error(
        `ffmpeg got no sound from the file. Check that it is a recording.\n${output}`,
      );
    return await load(shell.workspace, draft, signal);
  } finally {
    await deleteFile(shell.workspace, draft).catch(() => undefined);
  }
}

function load(workspace: Workspace, path: string, signal: AbortSignal): Promise<Buffer> {
  return readFile(workspace, path, (file, { stats }) => {
    if (stats.size > MAX_UPLOAD_BYTES) throw new Error('the sound is over 24 MB. Split the file.');
    return file.readFile({ signal });
  });
}
