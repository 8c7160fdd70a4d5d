import type { VNode } from 'preact';
import { formatCompact, formatPercent } from '../lib/format.js';
import type { Conversation } from './conversation.js';
import { t } from './texts.js';

/** errand starts to cut a history at about this share of the window. */
const CROWDED = 0.75;

/** How full the model's window was at its latest reply. */
export function Gauge({ conversation }: { conversation: Conversation }): VNode | null {
  const latest = conversation.turns.value?.findLast(({ progress }) => progress?.context);
  if (!latest?.progress?.context) return null;
  const { used, window } = latest.progress.context;
  const share = Math.min(1, used / window);
  const text = `${formatCompact(used)} / ${formatCompact(window)}`;
  return (
    <span
      class={`gauge tone-${share < CROWDED ? 'info' : 'warning'}`}
      role="meter"
      aria-label={t.context}
      aria-valuenow={Math.round(share * 100)}
      aria-valuetext={text}
      title={`${t.context} · ${formatPercent(share)}`}
    >
      <span class="gauge-bar">
        <span style={{ width: `${share * 100}%` }} />
      </span>
      {text}
    </span>
  );
}
