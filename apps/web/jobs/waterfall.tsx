import type { VNode } from 'preact';
import { formatDuration, now } from '../lib/format.js';
import { t } from './texts.js';
import { LANES, measureSpans, type Span } from './timeline.js';

/** A lane is drawn in this many slots, so a long job costs no more than a short one. */
const SLOTS = 400;

interface WaterfallProps {
  spans: Span[];
  start: number;
  /** Undefined while the job is live. */
  end: number | undefined;
  onPick: (row: number) => void;
}

/** Where a job's time went. A click goes to the row of that moment. */
export function Waterfall({ spans, start, end = now(), onPick }: WaterfallProps): VNode {
  const slotOf = (time: number): number => ((time - start) / Math.max(1, end - start)) * SLOTS;

  function outline(shown: Span[]): string {
    const slots = new Uint8Array(SLOTS);
    for (const { at, endedAt = end } of shown) {
      const from = Math.max(0, Math.min(Math.round(slotOf(at)), SLOTS - 1));
      slots.fill(1, from, Math.max(from + 1, Math.round(slotOf(endedAt))));
    }
    const runs = [...slots.join('').matchAll(/1+/g)];
    return runs.map(({ index, 0: run }) => `M${index} 0h${run.length}v1H${index}z`).join('');
  }

  function pick(
    shown: Span[],
    { clientX, currentTarget }: MouseEvent & { currentTarget: Element },
  ): void {
    const { left, width } = currentTarget.getBoundingClientRect();
    const time = start + ((clientX - left) / width) * (end - start);
    const distance = ({ at, endedAt = end }: Span): number => Math.max(at - time, time - endedAt);
    onPick(shown.reduce((best, span) => (distance(span) < distance(best) ? span : best)).row);
  }

  return (
    <dl class="waterfall">
      {LANES.map((lane) => {
        const shown = spans.filter((span) => span.lane === lane);
        return (
          shown.length > 0 && (
            <div key={lane} class={`lane-${lane}`}>
              <dt>{t.lanes[lane]}</dt>
              <dd>
                <svg
                  viewBox={`0 0 ${SLOTS} 1`}
                  preserveAspectRatio="none"
                  aria-hidden
                  onClick={(event) => pick(shown, event)}
                >
                  <path d={outline(shown)} />
                  <path class="failed" d={outline(shown.filter(({ hasFailed }) => hasFailed))} />
                </svg>
                <span class="numeric">{formatDuration(measureSpans(shown, end))}</span>
              </dd>
            </div>
          )
        );
      })}
    </dl>
  );
}
