import { FileText, Image as ImageIcon } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Badge, Dialog } from '../ui/index.js';
import { splitMessage } from './attachments.js';
import { t } from './texts.js';

interface UserMessageProps {
  text: string;
  images: string[];
  unseenImages?: number;
  /** Says that the model has not got it. */
  note?: string;
}

export function UserMessage({ text, images, unseenImages, note }: UserMessageProps): VNode {
  const { typed, paths } = splitMessage(text);
  return (
    <div class="user-message">
      <span class="visually-hidden">{t.you}</span>
      <Images urls={images} />
      {Boolean(unseenImages) && <Badge icon={ImageIcon}>{t.images(unseenImages ?? 0)}</Badge>}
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
