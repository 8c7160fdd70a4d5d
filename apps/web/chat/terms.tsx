// The menus for the agent, the provider, the model and its thinking.
import { Brain } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { z } from 'zod';
import { type AgentInfo, DEFAULT_AGENT, type ModelInfo } from '#protocol';
import { client } from '../lib/api.js';
import { me } from '../lib/auth.js';
import { collect, useLoad } from '../lib/load.js';
import { Menu, Select } from '../ui/index.js';
import type { Conversation, Terms } from './conversation.js';
import { storedForKey } from './stored.js';
import { t } from './texts.js';

const Choice = z.object({ agent: z.string(), model: z.string(), think: z.boolean() }).partial();
const storedChoice = storedForKey('terms', Choice, {});

export interface TermsControl {
  terms: Terms;
  agents: AgentInfo[];
  models: ModelInfo[];
  choose: (changes: Partial<Terms>) => void;
}

/** The last choices, where they are still on offer. A conversation stays with the agent that it had. */
export function useTerms(conversation: Conversation): TermsControl {
  const agents = useLoad((signal) => collect(client.agents({ signal })), []).value;
  const models = useLoad((signal) => collect(client.models({ signal })), []).value;
  const [picked, setPicked] = useState<{ conversation: Conversation; agent: string }>();
  const stored = storedChoice();
  const { agent: usual, model, think } = stored.value;
  const own = picked?.conversation === conversation ? picked.agent : conversation.agent.value;
  // A key may lack the default agent, and a message may be sent before the list has come.
  const agentNames = agents?.map(({ name }) => name) ?? me().agents ?? undefined;
  const modelNames = models?.map(({ name }) => name);
  const wanted = [own, usual, DEFAULT_AGENT, agentNames?.[0]];
  return {
    terms: {
      agent: wanted.find((name) => isOffered(name, agentNames)),
      model: isOffered(model, modelNames) ? model : undefined,
      think,
    },
    agents: agents ?? [],
    models: models ?? [],
    choose(changes) {
      if (changes.agent) setPicked({ conversation, agent: changes.agent });
      stored.value = { ...stored.peek(), ...changes };
    },
  };
}

/** Until a list has come, errand is left to judge. */
function isOffered(name: string | undefined, names: string[] | undefined): boolean {
  return name !== undefined && (names?.includes(name) ?? true);
}

export function TermsMenus({ terms, agents, models, choose }: TermsControl): VNode {
  const providers = [...new Set(models.map(({ provider }) => provider))];
  const provider = models.find(({ name }) => name === terms.model)?.provider ?? '';
  const offered = models.filter((model) => !provider || model.provider === provider);
  const toOptions = (names: string[]): { value: string; label: string }[] =>
    names.map((name) => ({ value: name, label: name }));
  const thinking = [
    { think: undefined, label: t.thinking.auto },
    { think: true, label: t.thinking.on },
    { think: false, label: t.thinking.off },
  ];
  return (
    <div class="terms">
      {agents.length > 1 && (
        <Select
          aria-label={t.agent}
          value={terms.agent ?? ''}
          options={toOptions(agents.map(({ name }) => name))}
          onValue={(agent) => choose({ agent })}
        />
      )}
      {providers.length > 1 && (
        <Select
          aria-label={t.provider}
          value={provider}
          options={[{ value: '', label: t.anyProvider }, ...toOptions(providers)]}
          onValue={(name) => choose({ model: models.find((one) => one.provider === name)?.name })}
        />
      )}
      <Select
        aria-label={t.model}
        value={terms.model ?? ''}
        options={[{ value: '', label: t.autoModel }, ...toOptions(offered.map(({ name }) => name))]}
        onValue={(model) => choose({ model: model || undefined })}
      />
      <Menu
        small
        label={t.thinking.label}
        icon={Brain}
        items={thinking.map(({ think, label }) => ({
          label,
          checked: think === terms.think,
          onSelect: () => choose({ think }),
        }))}
      >
        {thinking.find(({ think }) => think === terms.think)?.label}
      </Menu>
    </div>
  );
}
