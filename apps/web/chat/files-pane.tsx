// The session's files, beside the conversation.
import { X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { z } from 'zod';
import { pathSegments } from '#protocol';
import { FileBrowser } from '../files/file-browser.js';
import { isFolder, parentFolder } from '../files/workspace.js';
import { storedSignal } from '../lib/stored.js';
import { Todos } from '../todos/todos.js';
import { Checkbox, Fold, IconButton } from '../ui/index.js';
import type { Conversation } from './conversation.js';
import { t } from './texts.js';

const opensByItself = storedSignal('files-open', z.boolean(), false);

/** Calls `open` each time that a tool of the live turn has used a file, if the person wants that. */
export function useAutoOpen(conversation: Conversation, open: (path: string) => unknown): void {
  const latest = useRef(open);
  latest.current = open;
  useEffect(
    () =>
      conversation.lastTouch.subscribe((call) => {
        if (call?.details.path && opensByItself.peek())
          latest.current(pathSegments(call.details.path).join('/'));
      }),
    [conversation],
  );
}

interface FilesPaneProps {
  conversation: Conversation;
  onClose: () => void;
}

export function FilesPane({ conversation, onClose }: FilesPaneProps): VNode {
  const [path, setPath] = useState('');
  // A file that the person is reading stays in view.
  useAutoOpen(conversation, (touched) => isFolder(path) && setPath(parentFolder(touched)));
  return (
    <aside class="chat-files" aria-label={t.files}>
      <div class="chat-head">
        <h2 class="grow">{t.files}</h2>
        <IconButton icon={X} label={t.closeFiles} onClick={onClose} />
      </div>
      <div class="chat-files-body">
        <FileBrowser
          session={conversation.name}
          path={path}
          onPath={setPath}
          revision={conversation.lastTouch.value}
        />
      </div>
      <Fold class="chat-todos" summary={t.todos}>
        <Todos session={conversation.name} />
      </Fold>
      <Checkbox
        label={t.autoOpen}
        checked={opensByItself.value}
        onValue={(opens) => (opensByItself.value = opens)}
      />
    </aside>
  );
}
