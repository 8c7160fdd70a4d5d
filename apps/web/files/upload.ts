import { useState } from 'preact/hooks';
import { type Task, useTask } from '../lib/load.js';
import { confirm, describeError, toast } from '../ui/index.js';
import { t } from './texts.js';
import { findEntry, type Workspace } from './workspace.js';

const MAX_FILES = 1000;
const MAX_NAMED = 5;

/** What was chosen in the browser's dialog, or dropped. Only a drop can hold folders. */
export type Source = File | FileSystemEntry;

interface Upload {
  /** From the folder that it goes to. */
  path: string;
  file: File;
}

/** A drop can be read only during its event. A file that is not from a disk has no entry. */
export function readDrop({ items }: DataTransfer): Source[] {
  return [...items].flatMap((item) => item.webkitGetAsEntry() ?? item.getAsFile() ?? []);
}

/** Sends files one after another, since a browser has few connections to share. */
export function useUpload(
  workspace: Workspace,
  onEnd: () => void,
): Task<[folder: string, sources: Source[]]> & { progress: string | undefined } {
  const [progress, setProgress] = useState<string>();
  const task = useTask(async (folder: string, sources: Source[]) => {
    const uploads: Upload[] = [];
    for (const source of sources) await gather(source, '', uploads);
    if (uploads.length === 0 || !(await mayReplace(workspace, folder, sources))) return;
    try {
      for (const [index, { path, file }] of uploads.entries()) {
        setProgress(t.uploading(index + 1, uploads.length, path));
        await workspace.client.files
          .write(workspace.session, folder + path, file)
          .catch((cause: unknown) => {
            throw new Error(t.notUploaded(path, describeError(cause)), { cause });
          });
      }
      toast(t.uploaded(uploads.length));
    } finally {
      setProgress(undefined);
      onEnd();
    }
  });
  return { ...task, progress };
}

async function gather(source: Source, folder: string, found: Upload[]): Promise<void> {
  const path = folder + source.name;
  if (source instanceof File) found.push({ path, file: source });
  else if (isFileEntry(source))
    found.push({ path, file: await new Promise(source.file.bind(source)) });
  else if (isFolderEntry(source)) {
    // A reader gives its entries in batches, and an empty one at the end.
    const reader = source.createReader();
    const readBatch = (): Promise<FileSystemEntry[]> =>
      new Promise(reader.readEntries.bind(reader));
    for (let batch = await readBatch(); batch.length > 0; batch = await readBatch()) {
      for (const entry of batch) await gather(entry, `${path}/`, found);
    }
  }
  if (found.length > MAX_FILES) throw new Error(t.tooMany(MAX_FILES));
}

const isFileEntry = (entry: FileSystemEntry): entry is FileSystemFileEntry => entry.isFile;
const isFolderEntry = (entry: FileSystemEntry): entry is FileSystemDirectoryEntry =>
  entry.isDirectory;

async function mayReplace(
  workspace: Workspace,
  folder: string,
  sources: Source[],
): Promise<boolean> {
  const taken: string[] = [];
  for (const { name } of sources) if (await findEntry(workspace, folder + name)) taken.push(name);
  if (taken.length === 0) return true;
  const names = taken.slice(0, MAX_NAMED).join(', ') + (taken.length > MAX_NAMED ? '…' : '');
  return confirm({ title: t.replaceTitle, text: t.replaceText(names), action: t.replace });
}
