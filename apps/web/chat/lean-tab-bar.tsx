import { Pencil, Plus, Trash2, X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { classes } from '../lib/classes.js';
import { href, setQuery } from '../lib/router.js';
import { Button, confirm, Dialog, IconButton, Menu, TextField } from '../ui/index.js';
import {
  addTab,
  changeTab,
  listTabs,
  MAX_TAB_NAME_CHARS,
  removeTabs,
  type Tab,
} from './lean-tabs.js';
import { t } from './texts.js';

const WIPE = 'WIPE';

export function TabBar({ current }: { current: Tab }): VNode {
  const [renamed, setRenamed] = useState<Tab>();
  const [isWiping, setWiping] = useState(false);

  async function remove({ id, name }: Tab): Promise<void> {
    const question = { ...t.lean.remove, title: t.lean.remove.title(name) };
    if (await confirm(question)) removeTabs((tab) => tab.id === id);
  }

  return (
    <>
      <nav class="lean-tabs" aria-label={t.lean.tabs}>
        {listTabs().map((tab) => (
          <div key={tab.id} class={classes('lean-tab', tab.id === current.id && 'current')}>
            <a
              href={href('/lean', { tab: tab.id })}
              aria-current={tab.id === current.id ? 'page' : undefined}
              onDblClick={() => setRenamed(tab)}
            >
              {tab.name}
            </a>
            <IconButton
              small
              icon={X}
              label={t.remove(tab.name)}
              onClick={() => void remove(tab)}
            />
          </div>
        ))}
      </nav>
      <IconButton icon={Plus} label={t.lean.add} onClick={() => setQuery({ tab: addTab().id })} />
      <span class="grow" />
      <Menu
        label={t.actions}
        items={[
          { label: t.lean.rename, icon: Pencil, onSelect: () => setRenamed(current) },
          { label: t.lean.wipe, icon: Trash2, danger: true, onSelect: () => setWiping(true) },
        ]}
      />
      {renamed && <RenameDialog tab={renamed} onClose={() => setRenamed(undefined)} />}
      {isWiping && <WipeDialog onClose={() => setWiping(false)} />}
    </>
  );
}

function RenameDialog({ tab, onClose }: { tab: Tab; onClose: () => void }): VNode {
  const [name, setName] = useState(tab.name);
  function save(): void {
    changeTab(tab.id, { name: name.trim().slice(0, MAX_TAB_NAME_CHARS) || tab.name });
    onClose();
  }
  const button = (
    <Button type="submit" variant="primary">
      {t.lean.save}
    </Button>
  );
  return (
    <Dialog title={t.lean.rename} onClose={onClose} onSubmit={save} actions={button}>
      <TextField label={t.lean.name} value={name} onValue={setName} />
    </Dialog>
  );
}

function WipeDialog({ onClose }: { onClose: () => void }): VNode {
  const [typed, setTyped] = useState('');
  function wipe(): void {
    removeTabs(() => true);
    onClose();
  }
  // While its button is disabled, Enter does not submit the form either.
  const button = (
    <Button type="submit" variant="danger" disabled={typed !== WIPE}>
      {t.lean.wipe}
    </Button>
  );
  return (
    <Dialog title={t.lean.wipe} onClose={onClose} onSubmit={wipe} actions={button}>
      <p>{t.lean.remove.text}</p>
      <TextField code label={t.lean.typeToConfirm(WIPE)} value={typed} onValue={setTyped} />
    </Dialog>
  );
}
