import {
  Download,
  FileIcon,
  FileImage,
  Folder,
  FolderArchive,
  FolderOpen,
  Trash2,
} from 'lucide-preact';
import type { VNode } from 'preact';
import type { WorkspaceFile } from '#protocol';
import { formatBytes } from '../lib/format.js';
import { usePages } from '../lib/load.js';
import { useRefresh } from '../lib/refresh.js';
import { Empty, Loaded, LoadMore, Menu, Time } from '../ui/index.js';
import { isImage } from './content.js';
import { t } from './texts.js';
import { baseName, isFolder, listFolder, type Workspace } from './workspace.js';

interface Actions {
  touched: Set<string> | undefined;
  onPath: (path: string) => void;
  onSave: (path: string) => void;
  onDelete: ((path: string) => void) | undefined;
}

interface FolderListProps extends Actions {
  workspace: Workspace;
  path: string;
  round: number;
}

export function FolderList({ workspace, path, round, ...actions }: FolderListProps): VNode {
  const pages = usePages(
    (page) => listFolder(workspace, path, page),
    (entry) => entry.path,
    [workspace, path],
  );
  useRefresh(pages.reload, round);
  return (
    <div class="file-body">
      <Loaded from={pages}>
        {(entries) =>
          entries.length === 0 ? (
            <Empty icon={FolderOpen} title={t.empty} text={actions.onDelete && t.emptyHint} />
          ) : (
            <ul class="file-list" aria-label={t.files}>
              {entries
                .toSorted((a, b) => Number(isFolder(b.path)) - Number(isFolder(a.path)))
                .map((entry) => (
                  <Row key={entry.path} entry={entry} {...actions} />
                ))}
            </ul>
          )
        }
      </Loaded>
      <LoadMore pages={pages} />
    </div>
  );
}

function Row({
  entry,
  touched,
  onPath,
  onSave,
  onDelete,
}: Actions & { entry: WorkspaceFile }): VNode {
  const { path } = entry;
  const isFile = !isFolder(path);
  const Icon = isFile ? (isImage(entry) ? FileImage : FileIcon) : Folder;
  return (
    <li>
      <button type="button" class="file-name" title={baseName(path)} onClick={() => onPath(path)}>
        <Icon class={isFile ? 'muted' : 'file-folder'} aria-hidden />
        <bdi class="truncate">{baseName(path)}</bdi>
        {touched?.has(path) && (
          <span class="file-mark" role="img" aria-label={t.touched} title={t.touched} />
        )}
      </button>
      <span class="file-size numeric muted">{isFile && formatBytes(entry.size)}</span>
      <span class="file-time numeric muted">
        <Time at={entry.modified_at} />
      </span>
      <Menu
        small
        label={t.actions(baseName(path))}
        items={[
          {
            label: isFile ? t.download : t.zip,
            icon: isFile ? Download : FolderArchive,
            onSelect: () => onSave(path),
          },
          isFile &&
            onDelete !== undefined && {
              label: t.delete,
              icon: Trash2,
              danger: true,
              onSelect: () => onDelete(path),
            },
        ]}
      />
    </li>
  );
}
