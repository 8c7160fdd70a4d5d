// The session's summary: when it was made, what it says, and making a new one.
import { NotebookText } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { pause } from '#base';
import type { Summary } from '#protocol';
import { client } from '../lib/api.js';
import { useLoad, useTask } from '../lib/load.js';
import { Button, Dialog, Time, toast, toastError } from '../ui/index.js';
import type { Conversation } from './conversation.js';
import { t } from './texts.js';

/** The API does not say when a summary is ready, so the page asks after each of these pauses. */
const POLL_SECONDS = [0.2, 0.5, 1, 1, 2, 2, 3, 5, 5, 10, 10, 20, 30, 30];
const LISTS = ['decisions', 'constraints', 'pending', 'failed_approaches'] as const;

/** Give it a `key` for each conversation. */
export function SummaryControls({ conversation }: { conversation: Conversation }): VNode | null {
  const { name } = conversation;
  const remembered = conversation.turns.value?.findLast(({ messages }) => messages.length > 0);
  const ended = remembered?.progress?.ended?.ended_at;
  const [isOpen, setOpen] = useState(false);
  const leaving = useMemo(() => new AbortController(), []);
  useEffect(() => () => leaving.abort(), []);

  const read = async (signal: AbortSignal): Promise<Summary | null> =>
    (await client.sessions.memory(name, { signal })).summary;
  const { value: summary, reload } = useLoad(
    async (signal) => (remembered ? read(signal) : null),
    [Boolean(remembered)],
  );
  // A job makes a summary of its own when the window is full.
  useEffect(() => {
    if (ended) reload();
  }, [ended]);

  const summarise = useTask(
    async () => {
      const { signal } = leaving;
      const before = await read(signal);
      if (before && ended && Date.parse(before.created_at) > Date.parse(ended))
        return setOpen(true);
      await client.sessions.distill(name, { signal });
      for (const seconds of POLL_SECONDS) {
        await pause(seconds, signal);
        if ((await read(signal))?.created_at !== before?.created_at) return reload();
      }
      toast(t.summary.late, 'danger');
    },
    (error) => leaving.signal.aborted || toastError(error),
  );

  if (!remembered) return null;
  return (
    <>
      {summary && (
        <Button small variant="ghost" onClick={() => setOpen(true)}>
          <span>
            {t.summary.made} <Time at={summary.created_at} />
          </span>
        </Button>
      )}
      <Button
        small
        variant="ghost"
        icon={NotebookText}
        busy={summarise.isBusy}
        onClick={() => summarise.run()}
      >
        {t.summary.make}
      </Button>
      {isOpen && summary && <SummaryDialog summary={summary} onClose={() => setOpen(false)} />}
    </>
  );
}

function SummaryDialog({ summary, onClose }: { summary: Summary; onClose: () => void }): VNode {
  const lists = LISTS.filter((list) => summary[list].length > 0);
  return (
    <Dialog wide title={t.summary.title} onClose={onClose}>
      {lists.length === 0 && <p class="muted">{t.summary.empty}</p>}
      {lists.map((list) => (
        <section class="summary-list">
          <h3>{t.summary[list]}</h3>
          <ul>
            {summary[list].map((note) => (
              <li>{note}</li>
            ))}
          </ul>
        </section>
      ))}
    </Dialog>
  );
}
