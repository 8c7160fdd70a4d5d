// A session's summary, for its page and for the chat.
import './sessions.css';
import type { VNode } from 'preact';
import { useEffect, useMemo } from 'preact/hooks';
import { pause } from '#base';
import type { Summary } from '#protocol';
import { clientFor } from '../lib/auth.js';
import { type Task, useTask } from '../lib/load.js';
import { toast, toastError } from '../ui/index.js';
import { t } from './texts.js';

/** No event tells of a summary, so the page asks after each of these pauses. */
const POLL_SECONDS = [0.2, 0.5, 1, 1, ...Array<number>(60).fill(2)];
const NOTE_KINDS = ['decisions', 'constraints', 'pending', 'failed_approaches'] as const;

/** Asks for a new summary, and is busy until the update ends. Leaving the session ends the wait. */
export function useSummarise(session: string, owner: string, onMade: () => void): Task<[]> {
  const { sessions } = clientFor(owner);
  const leaving = useMemo(() => new AbortController(), [session, owner]);
  useEffect(() => () => leaving.abort(), [leaving]);
  const { signal } = leaving;
  return useTask(
    async () => {
      const before = await sessions.memory(session, { signal });
      if (before.summary_status === 'current') return toast(t.nothingToSummarise);
      await sessions.distill(session, { signal });
      for (const seconds of POLL_SECONDS) {
        await pause(seconds, signal);
        const { summary, summary_status: status } = await sessions.memory(session, { signal });
        const isNew = summary?.created_at !== before.summary?.created_at;
        if (isNew || status === 'current') return onMade();
        if (status === 'behind') return toast(t.notSummarised, 'danger');
      }
      toast(t.stillSummarising, 'danger');
    },
    (error) => signal.aborted || toastError(error),
  );
}

export function Notes({ summary }: { summary: Summary }): VNode {
  const kinds = NOTE_KINDS.filter((kind) => summary[kind].length > 0);
  if (kinds.length === 0) return <p class="muted">{t.noNotes}</p>;
  return (
    <div class="columns memory-notes">
      {kinds.map((kind) => (
        <div key={kind}>
          <h3 class="muted small-text">{t.notes[kind]}</h3>
          <ul>
            {summary[kind].map((note) => (
              <li class="plain-text">{note}</li>
            ))}
          </ul>
        </div>
      ))}
    </div>
  );
}
