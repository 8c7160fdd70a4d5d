// The routes of CSAgent's recorder, on one session.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { z } from 'zod';
import {
  type AppendOptions,
  type Bytes,
  ErrandError,
  type Files,
  hasCode,
  ignoreNotFound,
  parseField,
  SpokenLanguage,
  type TranscribeFile,
} from '#protocol';
import {
  nameRecording,
  parseRecordingId,
  type Recording,
  removeOldRecordings,
} from './recordings.js';
import { ChatRefusal, sendText } from './refusal.js';
import { requireMethod, startEventStream } from './routes.js';

const MAX_MB = 100;
const MAX_BYTES = MAX_MB * 1024 * 1024;
/** A part can take minutes, and proxies cut a silent stream. */
const HEARTBEAT_MS = 15_000;
const STALL_MS = 60_000;

const ROUTE = /^\/api\/audio\/([^/]+)(\/transcribe)?\/?$/;

const Offset = z
  .string()
  .regex(/^\d{1,15}$/, 'must be a number of bytes')
  .transform(Number)
  .optional();

/** What a server hands to the recorder's routes, for one request. */
export interface AudioHost {
  files: Files & {
    append(session: string, path: string, content: Bytes, options: AppendOptions): Promise<unknown>;
  };
  transcribe: TranscribeFile;
  session: string;
  /** With this, a new recording first removes the session's old ones. */
  keepDays?: string;
  /** Ends a transcription. */
  signal: AbortSignal;
}

type AudioEvent =
  | { type: 'progress'; part: number; total: number }
  | { type: 'done'; path: string; text: string }
  | { type: 'error'; message: string };

/** `POST /api/audio/start`, `/api/audio/{id}` and `/api/audio/{id}/transcribe`. */
export async function answerAudio(
  host: AudioHost,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { pathname, searchParams: query } = new URL(request.url ?? '', 'http://localhost');
  const [, id, transcribes] = ROUTE.exec(pathname.toLowerCase()) ?? [];
  if (id === undefined) throw new ChatRefusal(404, 'Not Found');
  requireMethod(response, 'POST');
  if (id === 'start' && !transcribes) return start(host, query.get('type') ?? '', response);
  const recording = await requireRecording(host, id);
  if (transcribes) return transcribe(host, recording, query.get('lang') ?? '', response);
  await append(
    host,
    recording,
    parseField('offset', Offset, query.get('offset') ?? undefined),
    request,
  );
  sendText(response, 200, '');
}

async function start(host: AudioHost, type: string, response: ServerResponse): Promise<void> {
  const { files, session, keepDays } = host;
  const recording = nameRecording(type);
  if (!recording) throw new ChatRefusal(415, 'Unsupported audio type');
  // This comes first, since it may free the room that the new file needs.
  await removeOldRecordings(files, session, keepDays).catch(ignoreNotFound);
  const { id, path } = recording;
  await files.write(session, path, '');
  response.writeHead(200, { 'Content-Type': 'application/json' }).end(JSON.stringify({ id, path }));
}

async function requireRecording({ files, session }: AudioHost, id: string): Promise<Recording> {
  const recording = parseRecordingId(id);
  async function exists(path: string): Promise<boolean> {
    for await (const file of files.list(session, { prefix: path, limit: 1 }))
      return file.path === path;
    return false;
  }
  if (recording && (await exists(recording.path).catch(ignoreNotFound))) return recording;
  throw new ChatRefusal(404, 'Unknown recording');
}

async function append(
  { files, session }: AudioHost,
  { path }: Recording,
  offset: number | undefined,
  request: IncomingMessage,
): Promise<void> {
  const tooLarge = new ChatRefusal(413, `recording too large (limit ${MAX_MB} MB)`);
  if (Number(request.headers['content-length']) > MAX_BYTES) throw tooLarge;
  // The connection has to outlive a refusal, to carry it.
  const chunks = request.setTimeout(STALL_MS).iterator({ destroyOnReturn: false });
  await files
    .append(session, path, chunks, { offset, maxSize: MAX_BYTES })
    .catch((error: unknown) => {
      throw hasCode(error, 'too_large') ? tooLarge : error;
    });
}

async function transcribe(
  host: AudioHost,
  recording: Recording,
  lang: string,
  response: ServerResponse,
): Promise<void> {
  const { files, session, signal } = host;
  const language = parseField('lang', SpokenLanguage, lang.replace(/^auto$/i, ''));
  startEventStream(response);
  const send = (event: AudioEvent): unknown => response.write(`data: ${JSON.stringify(event)}\n\n`);
  const onProgress = (part: number, total: number): unknown =>
    send({ type: 'progress', part, total });
  const heartbeat = setInterval(() => response.write(':\n\n'), HEARTBEAT_MS);
  try {
    const text = await host.transcribe(session, recording.path, { language, onProgress, signal });
    if (text === '') throw new ChatRefusal(422, 'No speech detected.');
    // A write would bring back a session that has been deleted meanwhile.
    await requireRecording(host, recording.id);
    await files.write(session, recording.transcriptPath, text);
    send({ type: 'done', path: recording.transcriptPath, text });
  } catch (error) {
    if (signal.aborted) send({ type: 'error', message: 'The server closed before the end.' });
    else if (error instanceof ErrandError) send({ type: 'error', message: error.message });
    else throw error;
  } finally {
    clearInterval(heartbeat);
  }
  response.end();
}
