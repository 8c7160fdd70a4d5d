// The column of conversations.
import { Folder, SquarePen } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Session } from '#protocol';
import { client } from '../lib/api.js';
import { isLocal, me } from '../lib/auth.js';
import { usePages } from '../lib/load.js';
import { href } from '../lib/router.js';
import { useFeed } from '../lib/streams.js';
import { Checkbox, LinkButton, Loaded, LoadMore, Time } from '../ui/index.js';
import { isFolderSession, LOCAL_SESSION, NAME_PREFIX, nameSession } from './names.js';
import { t } from './texts.js';

interface ListProps {
  /** The conversation that is open. The list is read again when that has been made or deleted. */
  current: Session | undefined;
  onChosen: () => void;
}

export function ConversationList({ current, onChosen }: ListProps): VNode {
  const [showsAll, setShowsAll] = useState(false);
  const pages = usePages(
    (options) => client.sessions.list({ ...options, titled: !showsAll }),
    ({ id }) => id,
    [showsAll],
  );
  useEffect(() => {
    const isListed = pages.value?.some(({ id }) => id === current?.id) ?? true;
    if (!isListed) pages.reload();
  }, [current?.id]);
  useFeed((event) => {
    if (event.type !== 'job') return pages.reload();
    const { key, session, status } = event.job;
    const isNew = !pages.value?.some(({ name }) => name === session);
    if (key === me().name && status === 'queued' && isNew && session.startsWith(NAME_PREFIX))
      pages.reload();
  });

  return (
    <nav
      class="chat-list"
      aria-label={t.conversations}
      onClick={({ target }) => target instanceof Element && target.closest('a') && onChosen()}
    >
      <LinkButton href={href('/chat')} icon={SquarePen}>
        {t.newConversation}
      </LinkButton>
      <div class="chat-list-items">
        {isLocal() && (
          <a
            href={href(['chat', LOCAL_SESSION])}
            aria-current={current?.name === LOCAL_SESSION ? 'page' : undefined}
          >
            <span class="truncate">{nameSession({ name: LOCAL_SESSION, title: null })}</span>
            <span class="muted small-text row">
              <Folder aria-hidden />
              {t.folderConversation}
            </span>
          </a>
        )}
        <Loaded from={pages}>
          {(sessions) => (
            <>
              {sessions.length === 0 && !isLocal() && <p class="muted">{t.noConversations}</p>}
              {sessions.map(
                (session) =>
                  !isFolderSession(session.name) && (
                    <Entry
                      key={session.id}
                      session={session}
                      isCurrent={session.id === current?.id}
                    />
                  ),
              )}
              <LoadMore pages={pages} />
            </>
          )}
        </Loaded>
      </div>
      <Checkbox label={t.allSessions} checked={showsAll} onValue={setShowsAll} />
    </nav>
  );
}

function Entry({ session, isCurrent }: { session: Session; isCurrent: boolean }): VNode {
  const title = nameSession(session);
  return (
    <a
      href={href(['chat', session.name])}
      aria-current={isCurrent ? 'page' : undefined}
      title={title}
    >
      <span class="truncate">{title}</span>
      <span class="muted small-text">
        <Time at={session.created_at} />
      </span>
    </a>
  );
}
