import './chat.css';
import { signal } from '@preact/signals';
import { Eraser, FolderOpen, Layers, MessageSquare, PanelLeft, Trash2, X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { client } from '../lib/api.js';
import { isLocal } from '../lib/auth.js';
import { classes } from '../lib/classes.js';
import { useTask } from '../lib/load.js';
import { href, navigate, type PageProps } from '../lib/router.js';
import { confirm, Empty, IconButton, Menu, useTitle } from '../ui/index.js';
import { Composer } from './composer.js';
import { type Conversation, useConversation } from './conversation.js';
import { findDraft } from './draft.js';
import { useDrop } from './drop.js';
import { FilesPane, useAutoOpen } from './files-pane.js';
import { Gauge } from './gauge.js';
import { ConversationList } from './list.js';
import { Log } from './log.js';
import { isFolderSession, nameSession, newSessionName } from './names.js';
import { SummaryControls } from './summary.js';
import { useTerms } from './terms.js';
import { t } from './texts.js';

/** The window's width, in pixels, that the list needs beside the conversation, and with the files. */
const ROOM_FOR_LIST = 1024;
const ROOM_FOR_ALL = 1600;

const windowWidth = signal(innerWidth);
addEventListener('resize', () => (windowWidth.value = innerWidth));

/** The name that the next new conversation will have. Its draft waits under it. */
let nextName = newSessionName();

export function ChatPage({ params }: PageProps): VNode {
  const name = params.session ?? nextName;
  const conversation = useConversation(name);
  const session = conversation.session.value;
  const draft = findDraft(name);
  const control = useTerms(conversation);
  const main = useRef<HTMLDivElement>(null);
  const isDropping = useDrop(main, draft);
  const [showsList, setShowsList] = useState(false);
  const [showsFiles, setShowsFiles] = useState(false);
  const [deletions, setDeletions] = useState(0);
  const title = session ? nameSession(session) : (params.session ?? t.newConversation);
  const isCrowded = windowWidth.value < (showsFiles ? ROOM_FOR_ALL : ROOM_FOR_LIST);
  useTitle(title);
  // In a narrow window the files would cover the conversation, so there they wait to be asked for.
  useAutoOpen(conversation, () => innerWidth >= ROOM_FOR_LIST && setShowsFiles(true));

  useEffect(() => {
    if (!session || params.session) return;
    navigate(href(['chat', name]), { replace: true });
    nextName = newSessionName();
  }, [session]);

  return (
    <div class={classes('chat', isCrowded && 'folded', showsList && 'with-list')}>
      <ConversationList key={deletions} current={session} onChosen={() => setShowsList(false)} />
      <div ref={main} class={classes('chat-main', isDropping && 'dropping')}>
        <header class="chat-head">
          <IconButton
            class="chat-list-toggle"
            icon={showsList ? X : PanelLeft}
            label={t.conversations}
            aria-expanded={showsList}
            onClick={() => setShowsList(!showsList)}
          />
          <h1 class="grow truncate">{title}</h1>
          {session && (
            <>
              <IconButton
                icon={FolderOpen}
                label={t.files}
                aria-pressed={showsFiles}
                onClick={() => setShowsFiles(!showsFiles)}
              />
              <Actions conversation={conversation} onDeleted={() => setDeletions(deletions + 1)} />
            </>
          )}
        </header>
        <Log
          key={`log ${name}`}
          conversation={conversation}
          draft={draft}
          terms={control.terms}
          empty={<Empty icon={MessageSquare} title={t.emptyTitle} text={t.emptyText} />}
        />
        <div key={name} class="chat-foot">
          <Composer conversation={conversation} draft={draft} control={control} />
          <div class="chat-status">
            <Gauge conversation={conversation} />
            <span class="grow" />
            <SummaryControls conversation={conversation} />
          </div>
        </div>
      </div>
      {showsFiles && session && (
        <FilesPane
          key={session.id}
          conversation={conversation}
          onClose={() => setShowsFiles(false)}
        />
      )}
    </div>
  );
}

function Actions({
  conversation,
  onDeleted,
}: {
  conversation: Conversation;
  onDeleted: () => void;
}): VNode {
  const { name } = conversation;
  const clear = useTask(async () => {
    if (await confirm(t.clear)) await conversation.clear();
  });
  const remove = useTask(async () => {
    const text = isLocal() ? t.delete.localText : t.delete.text;
    if (!(await confirm({ ...t.delete, text }))) return;
    await client.sessions.delete(name);
    navigate(href('/chat'), { replace: true });
    onDeleted();
  });
  return (
    <Menu
      label={t.actions}
      items={[
        { label: t.openSession, icon: Layers, onSelect: () => navigate(href(['sessions', name])) },
        { label: t.clear.action, icon: Eraser, onSelect: () => clear.run() },
        !isFolderSession(name) && {
          label: t.delete.action,
          icon: Trash2,
          danger: true,
          onSelect: () => remove.run(),
        },
      ]}
    />
  );
}
