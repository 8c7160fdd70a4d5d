import { FileText } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Dialog } from '../ui/index.js';
import { splitMessage } from './attachments.js';
import { t } from './texts.js';

interface UserMessageProps {
  text: string;
  images: string[];
  /** Says that the model has not got it. */
  note?: string;
}

export function UserMessage({ text, images, note }: UserMessageProps): VNode {
  const { typed, paths } = splitMessage(text);
  return (
    <div class="user-message">
      <span class="visually-hidden">{t.you}</span>
      <Images urls={images} />
      {paths.map((path) => (
        <span class="user-file" title={path}>
          <FileText aria-hidden />
          <span class="truncate">{path.split('/').at(-1)}</span>
        </span>
      ))}
      {typed && <p class="user-text plain-text">{typed}</p>}
      {note && <p class="muted small-text">{note}</p>}
    </div>
  );
}

/** Thumbnails of data URLs. Each opens at its full size. */
export function Images({ urls }: { urls: string[] }): VNode | null {
  const [opened, setOpened] = useState<number>();
  if (urls.length === 0) return null;
  return (
    <div class="thumbnails">
      {urls.map((url, index) => (
        <button type="button" onClick={() => setOpened(index)}>
          <img src={url} alt={t.image(index + 1)} />
        </button>
      ))}
      {opened !== undefined && (
        <Dialog wide title={t.image(opened + 1)} onClose={() => setOpened(undefined)}>
          <img src={urls[opened]} alt={t.image(opened + 1)} />
        </Dialog>
      )}
    </div>
  );
}
