// The chat as a shell: one conversation, seen through tabs.
import './lean.css';
import { LayoutDashboard } from 'lucide-preact';
import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { isConnected } from '../lib/api.js';
import { isLocal } from '../lib/auth.js';
import { classes } from '../lib/classes.js';
import { href, route, setQuery } from '../lib/router.js';
import { PreferencesMenu } from '../shell/navigation.js';
import { LinkButton, useTitle } from '../ui/index.js';
import { isQuiet } from './block-view.js';
import { Composer } from './composer.js';
import { type Conversation, useConversation } from './conversation.js';
import { findDraft } from './draft.js';
import { useDrop } from './drop.js';
import { Gauge } from './gauge.js';
import { TabBar } from './lean-tab-bar.js';
import { addTab, changeTab, listTabs, type Tab, toExcerpt } from './lean-tabs.js';
import { Log } from './log.js';
import { LOCAL_SESSION } from './names.js';
import { useTerms } from './terms.js';
import { t } from './texts.js';
import { isLive, listBlocks } from './turn.js';

const SERVICE_SESSION = 'lean';
/** Any other text that starts with a slash, such as a path, is a prompt. */
const COMMAND = /^\/(?:(new)(?:\s+(.*))?|(clear|help))$/s;

export function LeanPage(): VNode {
  const tabs = listTabs();
  const tab = tabs.find(({ id }) => id === route.value.query.get('tab')) ?? tabs[0];
  useTitle(tab?.name ?? '');
  return (
    <div class="lean">
      <header class="lean-head">
        <h1 class="visually-hidden">errand</h1>
        {tab && <TabBar current={tab} />}
        <LinkButton variant="ghost" small icon={LayoutDashboard} href={href('/jobs')}>
          {t.lean.console}
        </LinkButton>
        <PreferencesMenu />
      </header>
      {tab && <Screen key={tab.id} tab={tab} />}
    </div>
  );
}

function Screen({ tab }: { tab: Tab }): VNode {
  const name = isLocal() ? LOCAL_SESSION : SERVICE_SESSION;
  const conversation = useConversation(name, toExcerpt(tab.id));
  const draft = findDraft(`tab ${tab.id}`);
  const control = useTerms(conversation);
  const screen = useRef<HTMLDivElement>(null);
  const isDropping = useDrop(screen, draft);
  const [showsHelp, setShowsHelp] = useState(false);

  function runCommand(text: string): boolean {
    const [, isNew, tabName, command] = COMMAND.exec(text) ?? [];
    setShowsHelp(command === 'help');
    if (isNew) setQuery({ tab: addTab(tabName).id });
    if (command === 'clear') {
      // A live turn stays, since it may need an answer or a stop.
      changeTab(tab.id, {
        jobs: (conversation.turns.peek() ?? []).filter(isLive).map(({ id }) => id),
      });
      conversation.open();
    }
    return Boolean(isNew ?? command);
  }

  return (
    <div ref={screen} class={classes('lean-screen', isDropping && 'dropping')}>
      <Log
        conversation={conversation}
        draft={draft}
        terms={control.terms}
        empty={!showsHelp && <p class="muted">{t.lean.welcome}</p>}
      >
        {showsHelp && <Help />}
      </Log>
      <Composer
        conversation={conversation}
        draft={draft}
        control={control}
        runCommand={runCommand}
      />
      <StatusBar conversation={conversation} />
    </div>
  );
}

function Help(): VNode {
  return (
    <dl class="lean-help">
      {Object.entries(t.lean.help).map(([keys, meaning]) => (
        <>
          <dt>{keys}</dt>
          <dd>{meaning}</dd>
        </>
      ))}
    </dl>
  );
}

function StatusBar({ conversation }: { conversation: Conversation }): VNode {
  const turns = conversation.turns.value ?? [];
  const blocks = turns.flatMap(listBlocks);
  const calls = blocks.filter((block) => 'call' in block).length;
  const messages = turns.length + blocks.filter((block) => 'text' in block && block.text).length;
  const step = conversation.live.value?.progress?.step;
  return (
    <div class="lean-status">
      <span class={`lean-connection tone-${isConnected.value ? 'success' : 'danger'}`}>
        {isConnected.value ? t.lean.connected : t.lean.disconnected}
      </span>
      {step && !isQuiet() && <span>{t.step(step.step, step.max)}</span>}
      <span>{t.lean.calls(calls)}</span>
      <span class="grow">{t.lean.messages(messages)}</span>
      <Gauge conversation={conversation} />
    </div>
  );
}
