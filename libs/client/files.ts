import {
  type Abortable,
  type Bytes,
  type ListOptions,
  parseOrThrow,
  pathSegments,
  WorkspaceFile,
  WorkspacePath,
} from '#protocol';
import { type Http, segment } from './http.js';
import { invalidOption } from './options.js';
import { sessionPath } from './sessions.js';

/** As long as the server waits for a request. */
const UPLOAD_SECONDS = 3600;

/** The files in sessions' workspaces. */
export class Files {
  constructor(private readonly http: Http) {}

  /** By path. */
  list(session: string, options: ListOptions = {}): AsyncGenerator<WorkspaceFile, void> {
    return this.http.list(WorkspaceFile, `${sessionPath(session)}/files`, options);
  }

  async read(session: string, path: string, { signal }: Abortable = {}): Promise<Uint8Array> {
    return this.http.bytes({ path: filePath(session, path), signal });
  }

  async readText(session: string, path: string, options: Abortable = {}): Promise<string> {
    return new TextDecoder().decode(await this.read(session, path, options));
  }

  /** For a file too large to hold. It is tried once. */
  stream(
    session: string,
    path: string,
    { signal }: Abortable = {},
  ): AsyncGenerator<Uint8Array, void> {
    return this.http.tryOnce({ path: filePath(session, path), signal });
  }

  /** Makes the session if need be. A stream can be read only once, so it is tried once. */
  async write(
    session: string,
    path: string,
    content: Bytes,
    { signal }: Abortable = {},
  ): Promise<WorkspaceFile> {
    return this.http.json(WorkspaceFile, {
      method: 'PUT',
      path: filePath(session, path),
      bytes: content,
      extraSeconds: UPLOAD_SECONDS,
      signal,
    });
  }

  async delete(session: string, path: string, { signal }: Abortable = {}): Promise<void> {
    await this.http.bytes({ method: 'DELETE', path: filePath(session, path), once: true, signal });
  }
}

function filePath(session: string, path: string): string {
  parseOrThrow(WorkspacePath, path, ({ message }) => invalidOption(`The path ${message}.`));
  return `${sessionPath(session)}/files/${pathSegments(path).map(segment).join('/')}`;
}
