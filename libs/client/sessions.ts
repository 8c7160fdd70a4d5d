// Sessions, and the files in their workspaces.
import { z } from 'zod';
import {
  type Abortable,
  type ArchiveOptions,
  type Bytes,
  type FileFilter,
  COPY_SECONDS,
  type ListOptions,
  parseOrThrow,
  pathSegments,
  Session,
  type SessionFilter,
  SessionMemory,
  SessionMessage,
  type SessionRequest,
  WorkspaceFile,
  WorkspacePath,
} from '#protocol';
import { type Http, segment } from './http.js';
import { invalidOption } from './options.js';

const SESSIONS = '/v1/sessions';
/** The server waits as long for a request. */
const UPLOAD_SECONDS = 3600;

const FilePath = z.string('must be a string').pipe(WorkspacePath);

const sessionPath = (name: string): string => `${SESSIONS}/${segment('The session name', name)}`;

export class Sessions {
  constructor(private readonly http: Http) {}

  async create(request: SessionRequest = {}, { signal }: Abortable = {}): Promise<Session> {
    // A repeat of a request with a name would be a conflict. Without one, the spare session expires.
    const once = request.name !== undefined;
    const call = { path: SESSIONS, json: request, once, signal };
    const extraSeconds = request.from_session ? COPY_SECONDS : 0;
    return this.http.json(Session, { ...call, method: 'POST', extraSeconds });
  }

  async get(name: string, { signal }: Abortable = {}): Promise<Session> {
    return this.http.json(Session, { path: sessionPath(name), signal });
  }

  /** Newest first. */
  list({ titled, ...options }: SessionFilter = {}): AsyncGenerator<Session, void> {
    return this.http.list(Session, SESSIONS, options, { titled: titled ? 'true' : undefined });
  }

  /** Cancels its jobs and erases all that it stored. */
  async delete(name: string, { signal }: Abortable = {}): Promise<Session> {
    const path = sessionPath(name);
    return this.http.json(Session, { method: 'DELETE', path, once: true, signal });
  }

  /** Erases its history and memory, and keeps its files and jobs. */
  async clear(name: string, { signal }: Abortable = {}): Promise<Session> {
    const path = `${sessionPath(name)}/messages`;
    return this.http.json(Session, { method: 'DELETE', path, once: true, signal });
  }

  /** The whole history, newest first. */
  messages(name: string, options: ListOptions = {}): AsyncGenerator<SessionMessage, void> {
    return this.http.list(SessionMessage, `${sessionPath(name)}/messages`, options);
  }

  async memory(name: string, { signal }: Abortable = {}): Promise<SessionMemory> {
    return this.http.json(SessionMemory, { path: `${sessionPath(name)}/memory`, signal });
  }

  /** Has a new summary made in the background. */
  async distill(name: string, { signal }: Abortable = {}): Promise<void> {
    await this.http.bytes({ method: 'POST', path: `${sessionPath(name)}/memory`, signal });
  }
}

export class Files {
  constructor(private readonly http: Http) {}

  /** By path. */
  list(
    session: string,
    { prefix, shallow, ...options }: FileFilter = {},
  ): AsyncGenerator<WorkspaceFile, void> {
    const filter = { prefix, shallow: shallow?.toString() };
    return this.http.list(WorkspaceFile, `${sessionPath(session)}/files`, options, filter);
  }

  /** A zip of the files that `list` gives. It is tried once. */
  archive(
    session: string,
    { prefix, signal }: ArchiveOptions = {},
  ): AsyncGenerator<Uint8Array, void> {
    return this.http.tryOnce({
      path: `${sessionPath(session)}/archive`,
      query: { prefix },
      signal,
    });
  }

  async read(session: string, path: string, { signal }: Abortable = {}): Promise<Uint8Array> {
    return this.http.bytes({ path: filePath(session, path), signal });
  }

  async readText(session: string, path: string, options: Abortable = {}): Promise<string> {
    return new TextDecoder().decode(await this.read(session, path, options));
  }

  /** For a file too large to hold. It is tried once. */
  stream(session: string, path: string, options?: Abortable): AsyncGenerator<Uint8Array, void> {
    return this.http.tryOnce({ path: filePath(session, path), signal: options?.signal });
  }

  /** Makes the session if need be. A stream can be read only once, so it is tried once. */
  async write(
    session: string,
    path: string,
    bytes: Bytes,
    { signal }: Abortable = {},
  ): Promise<WorkspaceFile> {
    const call = { path: filePath(session, path), bytes, extraSeconds: UPLOAD_SECONDS, signal };
    return this.http.json(WorkspaceFile, { ...call, method: 'PUT' });
  }

  async delete(session: string, path: string, { signal }: Abortable = {}): Promise<void> {
    await this.http.bytes({ method: 'DELETE', path: filePath(session, path), once: true, signal });
  }
}

function filePath(session: string, path: string): string {
  parseOrThrow(FilePath, path, ({ message }) => invalidOption(`The path ${message}.`));
  return `${sessionPath(session)}/files/${pathSegments(path).map(encodeURIComponent).join('/')}`;
}
