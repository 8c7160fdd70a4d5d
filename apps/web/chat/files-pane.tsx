// The session's files, beside the conversation.
import { X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { z } from 'zod';
import { storedSignal } from '../lib/stored.js';
import { Checkbox, IconButton } from '../ui/index.js';
import type { Conversation } from './conversation.js';
import { t } from './texts.js';

const opensByItself = storedSignal('files-open', z.boolean(), false);

/** Calls `open` each time that a tool of the live turn has used a file, if the person wants that. */
export function useAutoOpen(conversation: Conversation, open: () => void): void {
  const latest = useRef(open);
  latest.current = open;
  useEffect(
    () =>
      conversation.lastTouch.subscribe((call) => call && opensByItself.peek() && latest.current()),
    [conversation],
  );
}

interface FilesPaneProps {
  conversation: Conversation;
  onClose: () => void;
}

export function FilesPane({ conversation, onClose }: FilesPaneProps): VNode {
  return (
    <aside class="chat-files" aria-label={t.files}>
      <div class="chat-head">
        <h2 class="grow">{t.files}</h2>
        <IconButton icon={X} label={t.closeFiles} onClick={onClose} />
      </div>
      <div class="chat-files-body">{conversation.name}</div>
      <Checkbox
        label={t.autoOpen}
        checked={opensByItself.value}
        onValue={(opens) => (opensByItself.value = opens)}
      />
    </aside>
  );
}
