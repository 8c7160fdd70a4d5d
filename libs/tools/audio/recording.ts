// Cuts a recording into parts that a transcription server takes.
import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { deleteFile, readFile } from '#workspace';
import { loadFile } from '../files/content.js';
import {
  commandOutcome,
  MissingProgramError,
  type ProgramContext,
  runProgram,
} from '../shell/command.js';

export const PART_SECONDS = 600;
const BYTES_PER_SECOND = 16_000 * 2;
const WAV_HEADER_BYTES = 44;
/** Servers refuse audio that is shorter than this. */
const MIN_SECONDS = 0.1;
/** OpenAI takes 25 MB. */
const UPLOAD_LIMIT = { maxMb: 24, advice: 'Split the file.' };

const NO_SOUND = 'ffmpeg got no sound from the file. Check that it is a recording.';

const QUIET = '-nostdin -loglevel error -protocol_whitelist file'.split(' ');
const TO_WAV =
  `-t ${PART_SECONDS} -vn -ac 1 -ar 16000 -c:a pcm_s16le -map_metadata -1 -bitexact -f wav`.split(
    ' ',
  );
/** What a browser records has no duration in its header, so this reads it through. */
const MEASURE = '-vn -c:a copy -progress pipe:1 -f null -'.split(' ');

/** An estimate, which is 1 if the file cannot be read. `splitRecording` then says why. */
export async function countParts(context: ProgramContext, path: string): Promise<number> {
  const args = [...QUIET, '-i', `file:${path}`, ...MEASURE];
  const { output } = await runProgram(context, ['ffmpeg', ...args]).catch((error: unknown) => {
    if (error instanceof MissingProgramError) return { output: '' };
    throw error;
  });
  const microseconds = [...output.matchAll(/^out_time_us=(\d+)$/gm)].at(-1)?.[1] ?? 0;
  return Math.max(1, Math.ceil((Number(microseconds) / 1e6 - MIN_SECONDS) / PART_SECONDS));
}

interface Part {
  bytes: Uint8Array;
  filename: string;
  /** The second at which the next part begins, unless this is the last. */
  end?: number;
}

/** A recording as 16 kHz mono WAV, which every server takes, made one part at a time. */
export async function* splitRecording(
  context: ProgramContext,
  given: string,
  from: number,
): AsyncGenerator<Part> {
  const { path, stats } = await readFile(context.workspace, given, async (_, facts) => facts);
  if (stats.size === 0) throw new Error('the file is empty.');
  for (let start = from; ; start += PART_SECONDS) {
    let bytes: Buffer;
    try {
      bytes = await convert(context, path, start);
    } catch (error) {
      const fits = start === 0 && stats.size <= UPLOAD_LIMIT.maxMb * 2 ** 20;
      if (!(error instanceof MissingProgramError && fits && /\.(wav|mp3)$/i.test(path)))
        throw error;
      const filename = `audio${posix.extname(path).toLowerCase()}`;
      yield { bytes: (await loadFile(context, path, UPLOAD_LIMIT)).bytes, filename };
      return;
    }
    const sound = bytes.length - WAV_HEADER_BYTES;
    if (sound < MIN_SECONDS * BYTES_PER_SECOND) return;
    const isLast = sound < (PART_SECONDS - 1) * BYTES_PER_SECOND;
    yield { bytes, filename: 'audio.wav', end: isLast ? undefined : start + PART_SECONDS };
    if (isLast) return;
  }
}

async function convert(context: ProgramContext, path: string, start: number): Promise<Buffer> {
  // The workspace is the only place that both a command and this process can reach.
  const draft = `.errand-audio-${randomUUID()}.wav`;
  try {
    const args = [...QUIET, '-ss', String(start), '-i', `file:${path}`, ...TO_WAV, `file:${draft}`];
    const result = await runProgram(context, ['ffmpeg', ...args]);
    const { status, output } = commandOutcome(result, context.commandSeconds);
    if (status !== 'ok') throw new Error(`${NO_SOUND}\n${output}`);
    return (await loadFile(context, draft, UPLOAD_LIMIT)).bytes;
  } finally {
    await deleteFile(context.workspace, draft).catch(() => undefined);
  }
}
