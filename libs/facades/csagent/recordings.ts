// Where CSAgent's recorder keeps its files. An id spells out its file's name, so it needs no record,
// and any process can take a recording's next chunk.
import { createHash, randomBytes } from 'node:crypto';
import { type Files, ignoreNotFound } from '#protocol';

const PREFIX = 'recordings/rec_';
const DAY_MS = 86_400_000;

/** An id holds its format's place in this list, so new ones go at the end. */
const FORMATS = [
  { type: 'audio/webm', extension: '.webm' },
  { type: 'audio/ogg', extension: '.ogg' },
  { type: 'audio/mp4', extension: '.m4a' },
  { type: 'audio/wav', extension: '.wav' },
  { type: 'audio/mpeg', extension: '.mp3' },
];

/** Six random digits, the date, the time, the format, and a checksum of those. */
const ID = /^(([\da-f]{6})(\d{8})(\d{6})(\d))([\da-f]{11})$/;

export interface Recording {
  id: string;
  path: string;
  transcriptPath: string;
}

/** Gives undefined for a type that is not recorded. */
export function nameRecording(mediaType: string, now = new Date()): Recording | undefined {
  const wanted = mediaType.replace(/;.*/s, '').trim().toLowerCase();
  const format = FORMATS.findIndex(({ type }) => type === wanted);
  const localTime = new Date(now.getTime() - now.getTimezoneOffset() * 60_000);
  const digits = localTime.toISOString().slice(0, 19).replace(/\D/g, '');
  const head = `${randomBytes(3).toString('hex')}${digits}${format}`;
  return parseRecordingId(head + checksum(head));
}

export function parseRecordingId(id: string): Recording | undefined {
  const [, head = '', random, date, time, format, sum] = ID.exec(id) ?? [];
  const extension = FORMATS[Number(format)]?.extension;
  if (!extension || sum !== checksum(head)) return undefined;
  const name = `${date}_${time}_${random}`;
  return { id, path: PREFIX + name + extension, transcriptPath: `transcripts/rec_${name}.txt` };
}

function checksum(head: string): string {
  return createHash('sha256').update(head).digest('hex').slice(0, 11);
}

/** `keepDays` is CSAGENT_AUDIO_KEEP_DAYS. Unless it is a positive integer, everything stays. */
export async function removeOldRecordings(
  files: Files,
  session: string,
  keepDays = '',
): Promise<void> {
  if (!/^0*[1-9]\d*$/.test(keepDays)) return;
  const oldest = Date.now() - Number(keepDays) * DAY_MS;
  for await (const { path, modified_at } of files.list(session, { prefix: PREFIX })) {
    const isAudio = FORMATS.some(({ extension }) => path.endsWith(extension));
    if (!isAudio || path.includes('/', PREFIX.length) || Date.parse(modified_at) >= oldest)
      continue;
    await files.delete(session, path).catch(ignoreNotFound);
  }
}
