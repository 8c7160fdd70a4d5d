import { CodeXml, FileIcon, FileQuestion } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { WorkspaceFile } from '#protocol';
import { formatBytes } from '../lib/format.js';
import { useLoad } from '../lib/load.js';
import { useRefresh } from '../lib/refresh.js';
import { Code, Markdown } from '../markdown/index.js';
import { Button, Empty, Loaded, Notice, Time } from '../ui/index.js';
import { type Content, isImage, MAX_TEXT_BYTES, readImage, readText } from './content.js';
import { t } from './texts.js';
import { baseName, findEntry, isFolder, type Workspace } from './workspace.js';

const MARKDOWN = 'text/markdown';
const HAS_SOURCE = new Set([MARKDOWN, 'image/svg+xml']);

interface PreviewProps {
  workspace: Workspace;
  path: string;
  round: number;
  onPath: (path: string) => void;
}

export function Preview({ workspace, path, round, onPath }: PreviewProps): VNode {
  const entry = useLoad((signal) => findEntry(workspace, path, signal), [workspace, path]);
  useRefresh(entry.reload, round);
  // A link or a tool's call may name a folder without its slash.
  const found = entry.value?.path ?? path;
  useEffect(() => {
    if (found !== path) onPath(found);
  }, [found]);
  return (
    <div class="file-body">
      <Loaded from={entry}>
        {(file) =>
          file ? (
            !isFolder(file.path) && <FileView workspace={workspace} file={file} />
          ) : (
            <Empty icon={FileQuestion} title={t.missing} />
          )
        }
      </Loaded>
    </div>
  );
}

function FileView({ workspace, file }: { workspace: Workspace; file: WorkspaceFile }): VNode {
  const [showsSource, setShowsSource] = useState(false);
  const read = isImage(file) && !showsSource ? readImage : readText;
  const content = useLoad(
    (signal) => read(workspace.client.files.stream(workspace.session, file.path, { signal }), file),
    [read],
  );
  useRefresh(content.reload, `${file.modified_at} ${file.size}`);
  return (
    <>
      <div class="file-facts muted small-text">
        <span class="grow">
          {formatBytes(file.size)} · <Time at={file.modified_at} />
        </span>
        {HAS_SOURCE.has(file.media_type) && (
          <Button
            small
            variant="ghost"
            icon={CodeXml}
            aria-pressed={showsSource}
            onClick={() => setShowsSource(!showsSource)}
          >
            {t.source}
          </Button>
        )}
      </div>
      <div class="file-preview stack">
        <Loaded from={content}>
          {(loaded) => <ContentView content={loaded} file={file} showsSource={showsSource} />}
        </Loaded>
      </div>
    </>
  );
}

function ContentView(props: {
  content: Content;
  file: WorkspaceFile;
  showsSource: boolean;
}): VNode {
  const { content, file, showsSource } = props;
  const [brokenUrl, setBrokenUrl] = useState<string>();
  if (content.type === 'binary')
    return <Empty icon={FileIcon} title={t.binary} text={t.binaryHint} />;
  if (content.type === 'image') {
    if (content.url === brokenUrl) return <Empty icon={FileQuestion} title={t.brokenImage} />;
    return (
      <img src={content.url} alt={baseName(file.path)} onError={() => setBrokenUrl(content.url)} />
    );
  }
  if (content.text === '') return <Empty icon={FileIcon} title={t.emptyFile} />;
  return (
    <>
      {content.isCut && <Notice>{t.cut(formatBytes(MAX_TEXT_BYTES))}</Notice>}
      {file.media_type === MARKDOWN && !showsSource ? (
        <Markdown text={content.text} />
      ) : (
        <Code text={content.text} language={/\.(\w+)$/.exec(file.path)?.[1]} />
      )}
    </>
  );
}
