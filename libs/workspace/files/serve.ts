import type { FileHandle } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { MB } from '#base/disk';
import {
  type Abortable,
  type AppendOptions,
  type ArchiveOptions,
  type Bytes,
  type FileFilter,
  type Files,
  FOLDER_MEDIA_TYPE,
  pagedList,
  PathPrefix,
  lowOnDisk,
  type Paged,
  toPage,
  parseField,
  Refusal,
  SessionName,
  type WorkspaceFile,
  WorkspacePath,
} from '#protocol';
import { appendFile } from './append.js';
import { deleteFile, type FileFacts, openFile, writeFile } from './files.js';
import { findMediaType } from './media-type.js';
import { PathError } from './resolve.js';
import type { Workspace } from './root.js';
import { type TreeEntry, walkTree } from './tree.js';
import { estimateZipMemory, fitsZip, packZip, type ZipEntry } from './zip.js';

const MAX_ARCHIVE_FILES = 50_000;
const MAX_ARCHIVE_NAMES_MB = 8;

export interface Download {
  size: number;
  /** Read it to its end or destroy it, which closes the file. */
  bytes: Readable;
}

interface Archive {
  bytes: AsyncIterable<Uint8Array>;
  /** About the most memory that reading it takes. */
  memoryBytes: number;
}

type Chunks = AsyncIterable<Uint8Array> | Uint8Array[];

/** Writes a caller's file. Its bytes pass through `limit`, which throws to refuse them. */
export type Upload = (
  workspace: Workspace,
  limit?: (chunks: Chunks) => Chunks,
  beforePlacing?: (draft: FileFacts['stats']) => Promise<void>,
) => Promise<FileFacts>;

/** How an implementation of `Errand` reaches its sessions' workspaces. */
interface SessionWorkspaces {
  find(name: string): Promise<Workspace>;
  /** Makes the session if there is none of that name. */
  change(name: string, write: Upload): Promise<FileFacts>;
  afterDelete?(workspace: Workspace): Promise<void>;
}

export interface ServedFiles extends Files {
  list(session: string, options?: FileFilter): Paged<WorkspaceFile>;
  download(session: string, path: string): Promise<Download & { mediaType: string }>;
  /** Adds to the end of a file that exists. */
  append(
    session: string,
    path: string,
    content: Bytes,
    options: AppendOptions,
  ): Promise<WorkspaceFile>;
  /** As `archive`, but any refusal comes before the stream. */
  openArchive(session: string, options?: ArchiveOptions): Promise<Archive>;
}

/** The `Files` of an `Errand` that runs in this process. */
export function serveFiles(sessions: SessionWorkspaces): ServedFiles {
  async function download(
    session: string,
    path: string,
  ): Promise<Download & { mediaType: string }> {
    const checked = parseField('path', WorkspacePath, path);
    const { file } = await openFile(await sessions.find(session), checked).catch(refuse);
    return { ...(await startDownload(file)), mediaType: findMediaType(checked) };
  }

  const openArchive: ServedFiles['openArchive'] = async (session, { prefix, signal } = {}) => {
    signal?.throwIfAborted();
    const workspace = await sessions.find(session);
    const members = await listMembers(workspace, prefix);
    return { bytes: packZip(workspace, members, signal), memoryBytes: estimateZipMemory(members) };
  };

  async function* stream(
    session: string,
    path: string,
    { signal }: Abortable = {},
  ): AsyncGenerator<Uint8Array> {
    signal?.throwIfAborted();
    const { size, bytes } = await download(session, path);
    let received = 0;
    for await (const chunk of bytes as AsyncIterable<Buffer>) {
      signal?.throwIfAborted();
      received += chunk.length;
      yield chunk;
    }
    if (received < size) throw new Refusal('conflict', 'The file shrank while it was being read.');
  }

  return {
    download,
    stream,
    read: (session, path, options) => buffer(stream(session, path, options)),
    openArchive,
    async *archive(session, options) {
      yield* (await openArchive(session, options)).bytes;
    },
    list: (session, options = {}) =>
      pagedList(async (page) => {
        const workspace = await sessions.find(session);
        const files: WorkspaceFile[] = [];
        await walkFiles(workspace, { ...options, after: page.after }, (file) =>
          files.push(describeFile(file)) > page.limit ? 'stop' : 'next',
        );
        return toPage(files, page.limit, ({ path }) => path);
      }, options),
    async write(session, path, content, { signal } = {}) {
      signal?.throwIfAborted();
      const name = parseField('name', SessionName, session);
      const checked = parseField('path', WorkspacePath, path);
      const write: Upload = (workspace, limit = (chunks) => chunks, beforePlacing) =>
        writeFile(workspace, checked, limit(toChunks(content)), signal, beforePlacing);
      return describeFile(await sessions.change(name, write).catch(refuse));
    },
    async append(session, path, content, options) {
      const checked = parseField('path', WorkspacePath, path);
      await sessions.find(session);
      const write: Upload = (workspace, limit = (chunks) => chunks) =>
        appendFile(workspace, checked, limit(toChunks(content)), options);
      return describeFile(await sessions.change(session, write).catch(refuse));
    },
    async delete(session, path, { signal } = {}) {
      signal?.throwIfAborted();
      const checked = parseField('path', WorkspacePath, path);
      const workspace = await sessions.find(session);
      await deleteFile(workspace, checked).catch(refuse);
      await sessions.afterDelete?.(workspace);
    },
  };
}

/** Takes over an open file. What is appended to it from now on is left out. */
export async function startDownload(file: FileHandle): Promise<Download> {
  const { size } = await file.stat();
  if (size > 0) return { size, bytes: file.createReadStream({ end: size - 1 }) };
  await file.close();
  return { size, bytes: Readable.from([]) };
}

function toChunks(content: Bytes): Chunks {
  if (typeof content === 'string') return [Buffer.from(content)];
  if (ArrayBuffer.isView(content)) return [content];
  return content instanceof Blob ? content.stream() : content;
}

function refuse(error: unknown): never {
  if (!(error instanceof PathError)) throw error;
  if (error.fault === 'no_space') throw lowOnDisk();
  const code = error.fault === 'missing' ? 'not_found' : 'invalid_request';
  throw new Refusal(code, error.message, 'path');
}

function describeFile({ path, stats }: FileFacts): WorkspaceFile {
  const modified_at = stats.mtime.toISOString();
  return stats.isDirectory()
    ? { path: `${path}/`, size: 0, modified_at, media_type: FOLDER_MEDIA_TYPE }
    : { path, size: stats.size, modified_at, media_type: findMediaType(path) };
}

async function listMembers(workspace: Workspace, prefix?: string): Promise<ZipEntry[]> {
  const members: ZipEntry[] = [];
  let nameBytes = 0;
  const refusal = (what: string): Refusal =>
    new Refusal('invalid_request', `prefix: it matches ${what}`, 'prefix');
  await walkFiles(workspace, { prefix }, ({ path }) => {
    if (!fitsZip(path)) throw refusal(`${JSON.stringify(path)}, and a zip cannot hold that name`);
    if (members.push({ path, name: path }) > MAX_ARCHIVE_FILES)
      throw refusal(`over ${MAX_ARCHIVE_FILES} files. Give a longer one`);
    nameBytes += Buffer.byteLength(path);
    if (nameBytes > MAX_ARCHIVE_NAMES_MB * MB)
      throw refusal(`paths of over ${MAX_ARCHIVE_NAMES_MB} MB in all. Give a longer one`);
    return 'next';
  });
  return members;
}

/** Visits regular files by path. In order of time, a job that writes would move files between pages. */
async function walkFiles(
  workspace: Workspace,
  { after: last = '', prefix = '', shallow = false }: FileFilter,
  visit: (file: TreeEntry) => 'next' | 'stop',
): Promise<void> {
  const start = parseField('prefix', PathPrefix, prefix).replace(/^(\.\/)+/, '');
  const after = shallow ? last.replace(/\/$/, '') : last;
  const isListed = ({ path, stats }: TreeEntry): boolean =>
    path.startsWith(start) && (stats.isFile() || (shallow && stats.isDirectory()));
  const isPast = (path: string): boolean =>
    walkOrder(path) > walkOrder(after) || after.startsWith(`${path}/`);
  await walkTree(workspace, '.', {
    skip: (path) => !isPast(path) || !(path.startsWith(start) || start.startsWith(`${path}/`)),
    visit: (entry) => (isListed(entry) ? visit(entry) : 'enter'),
  }).catch((error: unknown) => {
    // A session has no workspace until its first job or upload.
    if (!(error instanceof PathError && error.fault === 'missing')) refuse(error);
  });
}

/** The walk sorts name by name, which is text order if the slash comes before every character. */
function walkOrder(path: string): string {
  return path.replaceAll('/', '\0');
}
