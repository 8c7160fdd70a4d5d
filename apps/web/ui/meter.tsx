import './meter.css';
import type { VNode } from 'preact';
import type { Tone } from './badge.js';

const NEARLY_FULL = 0.8;

interface MeterProps {
  label: string;
  /** The amounts in words, such as `3 of 10`. */
  text: string;
  used: number;
  limit: number;
}

/** How much of a limit is used. */
export function Meter({ label, text, used, limit }: MeterProps): VNode {
  const share = limit > 0 ? Math.min(used / limit, 1) : 1;
  const tone: Tone = share === 1 ? 'danger' : share >= NEARLY_FULL ? 'warning' : 'info';
  return (
    <div class={`meter tone-${tone}`}>
      <span class="muted">{label}</span>
      <span class="numeric">{text}</span>
      <Bar share={share} />
    </div>
  );
}

/** It only repeats the figures beside it, so screen readers skip it. */
export function Bar({ share }: { share: number }): VNode {
  return (
    <span class="bar" aria-hidden>
      <span style={{ width: `${share * 100}%` }} />
    </span>
  );
}

/** A figure with its name, for the top of a page. */
export function Stat({
  label,
  value,
  note,
}: {
  label: string;
  value: string;
  note?: string | false;
}): VNode {
  return (
    <dl class="card stat">
      <dt class="muted">{label}</dt>
      <dd class="stat-value">{value}</dd>
      {note && <dd class="muted small-text">{note}</dd>}
    </dl>
  );
}
