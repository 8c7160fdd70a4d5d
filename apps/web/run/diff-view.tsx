import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { formatNumber } from '../lib/format.js';
import { Badge, Button, Fold } from '../ui/index.js';
import { countLines, type DiffLine, type FileDiff, readPatch } from './patch.js';
import { Exact } from './text.js';
import { t } from './texts.js';

const LINES_AT_ONCE = 500;
const FILES_AT_ONCE = 100;
/** Files are unfolded from the first on, until this many lines show. */
const UNFOLDED_LINES = 1500;

const SIGNS = { added: '+', removed: '−', same: '', note: '' };

/** A git patch, file by file. */
export function DiffView({ patch }: { patch: Uint8Array }): VNode {
  const files = useMemo(() => readPatch(new TextDecoder().decode(patch)), [patch]);
  const [count, setCount] = useState(FILES_AT_ONCE);
  let linesBefore = 0;
  return (
    <div class="stack">
      {files.slice(0, count).map((file) => {
        const open = linesBefore < UNFOLDED_LINES;
        linesBefore += Math.min(file.lines.length, LINES_AT_ONCE);
        return <FileDiffView key={`${file.change} ${file.path}`} file={file} open={open} />;
      })}
      {files.length > count && (
        <Button class="load-more" onClick={() => setCount(count + FILES_AT_ONCE)}>
          {t.moreFiles(files.length - count)}
        </Button>
      )}
    </div>
  );
}

export function FileDiffView({ file, open = true }: { file: FileDiff; open?: boolean }): VNode {
  const { path, change, lines, isBinary, mode } = file;
  const summary = (
    <>
      <code class="diff-path">
        <Exact text={path} />
      </code>
      {change !== 'modified' && (
        <Badge tone={change === 'added' ? 'success' : 'danger'}>{t.change[change]}</Badge>
      )}
      {mode && <Badge>{t.mode(mode)}</Badge>}
      {lines.length > 0 && (
        <span class="diff-counts">
          <span class="tone-success">+{formatNumber(countLines(lines, 'added'))}</span>
          <span class="tone-danger">−{formatNumber(countLines(lines, 'removed'))}</span>
        </span>
      )}
    </>
  );
  return (
    <Fold class="panel" summary={summary} open={open}>
      {lines.length > 0 ? (
        <DiffLines lines={lines} />
      ) : (
        <p class="diff-empty muted">{isBinary ? t.binary : t.noLines}</p>
      )}
    </Fold>
  );
}

export function DiffLines({ lines }: { lines: DiffLine[] }): VNode {
  const [count, setCount] = useState(LINES_AT_ONCE);
  const isNumbered = lines.some(({ before, after }) => before ?? after);
  return (
    <div class="diff">
      {lines.slice(0, count).map(({ kind, text, before, after }) => (
        <div class={`diff-line ${kind}`}>
          {isNumbered && <span class="diff-number wide-only">{before}</span>}
          {isNumbered && <span class="diff-number">{after}</span>}
          <span class="diff-sign">{SIGNS[kind]}</span>
          <Exact text={text} />
        </div>
      ))}
      {lines.length > count && (
        <Button small onClick={() => setCount(count * 2)}>
          {t.moreLines(lines.length - count)}
        </Button>
      )}
    </div>
  );
}
