import { FolderOpen, Plus } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { EVERY_KEY } from '#protocol';
import { sessionHref } from '../jobs/parts.js';
import { chosenKey, KeySelect } from '../keys/key-select.js';
import { clientFor, isLocal, me, mayChange } from '../lib/auth.js';
import { usePages } from '../lib/load.js';
import { useRefreshOnJobs } from '../lib/refresh.js';
import { navigate } from '../lib/router.js';
import { FormDialog } from '../ui/form-dialog.js';
import { Button, Empty, Loaded, LoadMore, Page, TextField } from '../ui/index.js';
import { SessionTable } from './session-table.js';
import { t } from './texts.js';

export function SessionsPage(): VNode {
  const owner = chosenKey();
  const pages = usePages(
    (page) => clientFor(owner).sessions.list(page),
    ({ id }) => id,
    [owner],
  );
  useRefreshOnJobs(pages);
  const [name, setName] = useState('');
  const [isCreating, setCreating] = useState(false);
  const key = owner === EVERY_KEY ? me().name : owner;

  function open(event: Event): void {
    event.preventDefault();
    const wanted = name.trim();
    const listed = pages.value?.find((session) => session.name === wanted);
    if (wanted) navigate(sessionHref(wanted, listed?.key ?? key));
  }

  return (
    <Page
      title={t.sessions}
      actions={
        mayChange(key) && (
          <Button variant="primary" icon={Plus} onClick={() => setCreating(true)}>
            {t.newSession}
          </Button>
        )
      }
    >
      <form class="row" role="search" onSubmit={open}>
        <input
          type="search"
          class="session-search"
          aria-label={t.find}
          placeholder={t.find}
          value={name}
          onInput={(event) => setName(event.currentTarget.value)}
        />
        <KeySelect seen={pages.value} />
      </form>
      <Loaded from={pages}>
        {(sessions) =>
          sessions.length === 0 ? (
            <Empty icon={FolderOpen} title={t.empty} text={t.emptyHint} />
          ) : (
            <SessionTable label={t.sessions} sessions={sessions} owner={owner} />
          )
        }
      </Loaded>
      <LoadMore pages={pages} />
      {isCreating && <NewSession owner={key} onClose={() => setCreating(false)} />}
    </Page>
  );
}

function NewSession({ owner, onClose }: { owner: string; onClose: () => void }): VNode {
  const [name, setName] = useState('');
  const [source, setSource] = useState('');
  async function create(): Promise<void> {
    const request = { name: name.trim(), from_session: source.trim() || undefined };
    await clientFor(owner).sessions.create(request);
    navigate(sessionHref(request.name, owner));
  }
  return (
    <FormDialog
      title={t.newSession}
      action={t.create}
      fields={['name', 'from_session']}
      submit={create}
      onClose={onClose}
    >
      {(errorOf) => (
        <>
          <TextField
            label={t.name}
            hint={t.nameHint}
            error={errorOf('name')}
            value={name}
            onValue={setName}
            code
            required
          />
          {!isLocal() && (
            <TextField
              label={t.copyOf}
              hint={t.copyHint}
              error={errorOf('from_session')}
              value={source}
              onValue={setSource}
              code
            />
          )}
        </>
      )}
    </FormDialog>
  );
}
