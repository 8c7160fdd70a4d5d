import './files.css';
import { Download, FolderArchive, RefreshCw, Trash2, Upload } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { clientFor, me, mayChange } from '../lib/auth.js';
import { useLoad, useTask } from '../lib/load.js';
import { useRefresh } from '../lib/refresh.js';
import { useFeed } from '../lib/streams.js';
import { Button, confirm, IconButton, Spinner, toast } from '../ui/index.js';
import { FolderList } from './folder-list.js';
import { Preview } from './preview.js';
import { t } from './texts.js';
import { readDrop, useUpload } from './upload.js';
import { baseName, isFolder, listTouched, parentFolder, save, trail } from './workspace.js';

interface FileBrowserProps {
  session: string;
  /** The session's key, if it is not the signed-in one. */
  owner?: string;
  /** The file or folder that is shown: '' for the top, and a folder's ends with a slash. */
  path: string;
  onPath: (path: string) => void;
  /** The browser looks again when this changes, and when a job of the session changes status. */
  revision?: unknown;
}

/** A session's workspace, one folder or file at a time. It fits a side panel as well as a page. */
export function FileBrowser(props: FileBrowserProps): VNode {
  const { session, owner = me().name, path, onPath, revision } = props;
  const workspace = useMemo(() => ({ client: clientFor(owner), session }), [owner, session]);
  const [round, setRound] = useState(0);
  const refresh = (): void => setRound((count) => count + 1);
  useRefresh(refresh, revision);
  useFeed((event) => {
    if (event.type === 'job' && event.job.session === session && event.job.key === owner) refresh();
  });
  const touched = useLoad((signal) => listTouched(workspace, signal), [workspace]);
  useRefresh(touched.reload, round);

  const isWritable = mayChange(owner);
  const folder = isFolder(path) ? path : parentFolder(path);
  const picker = useRef<HTMLInputElement>(null);
  const upload = useUpload(workspace, refresh);
  const saving = useTask((target: string) => save(workspace, target));
  const deletion = useTask(async (target: string) => {
    const question = { title: t.deleteTitle, text: t.deleteText(target), action: t.delete };
    if (!(await confirm(question))) return;
    await workspace.client.files.delete(session, target);
    onPath(parentFolder(target));
    refresh();
  });

  const [isDropTarget, setDropTarget] = useState(false);
  /** The page around the browser may take drops too, and must not get this one. */
  function takeDrag(event: DragEvent): void {
    const { type, dataTransfer } = event;
    if (!isWritable || !dataTransfer?.types.includes('Files')) return;
    event.preventDefault();
    event.stopPropagation();
    setDropTarget(type === 'dragenter' || type === 'dragover');
    if (type !== 'drop') return;
    if (upload.isBusy) return toast(t.stillUploading, 'danger');
    upload.run(folder, readDrop(dataTransfer));
    onPath(folder);
  }

  return (
    <div
      class="file-browser"
      onDragEnter={takeDrag}
      onDragOver={takeDrag}
      onDragLeave={takeDrag}
      onDrop={takeDrag}
    >
      <div class="file-bar">
        <Breadcrumbs path={path} onPath={onPath} />
        <div class="file-tools">
          <IconButton small icon={RefreshCw} label={t.refresh} onClick={refresh} />
          <IconButton
            small
            icon={isFolder(path) ? FolderArchive : Download}
            label={isFolder(path) ? t.zip : t.download}
            busy={saving.isBusy}
            onClick={() => saving.run(path)}
          />
          {isWritable && !isFolder(path) && (
            <IconButton small icon={Trash2} label={t.delete} onClick={() => deletion.run(path)} />
          )}
          {isWritable && isFolder(path) && (
            <Button
              small
              icon={Upload}
              disabled={upload.isBusy}
              onClick={() => picker.current?.click()}
            >
              {t.upload}
            </Button>
          )}
        </div>
      </div>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget: input }) => {
          upload.run(folder, [...(input.files ?? [])]);
          input.value = '';
        }}
      />
      <div role="status">
        {upload.progress && (
          <p class="file-progress">
            <Spinner />
            <span class="truncate">{upload.progress}</span>
          </p>
        )}
      </div>
      {isFolder(path) ? (
        <FolderList
          {...{ workspace, path, round, onPath }}
          touched={touched.value}
          onSave={saving.run}
          onDelete={isWritable ? deletion.run : undefined}
        />
      ) : (
        <Preview key={path} {...{ workspace, path, round, onPath }} />
      )}
      {isDropTarget && <p class="file-drop">{t.drop}</p>}
    </div>
  );
}

function Breadcrumbs({ path, onPath }: Pick<FileBrowserProps, 'path' | 'onPath'>): VNode {
  const current = useRef<HTMLButtonElement>(null);
  const wasShown = useRef(path);
  // The button that led here has gone with its list, and the keyboard would start again at the top.
  useEffect(() => {
    if (wasShown.current !== path && document.activeElement === document.body)
      current.current?.focus();
    wasShown.current = path;
  }, [path]);
  return (
    <nav class="file-trail" aria-label={t.location}>
      {['', ...trail(path)].map((step) => (
        <button
          key={step}
          ref={step === path ? current : undefined}
          type="button"
          aria-current={step === path ? 'location' : undefined}
          onClick={() => onPath(step)}
        >
          <bdi>{baseName(step) || t.root}</bdi>
        </button>
      ))}
    </nav>
  );
}
