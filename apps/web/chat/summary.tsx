// The session's summary: when it was made, what it says, and making a new one.
import { NotebookText } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { client } from '../lib/api.js';
import { me } from '../lib/auth.js';
import { useLoad } from '../lib/load.js';
import { Notes, useSummarise } from '../sessions/summary.js';
import { Button, Dialog, Time } from '../ui/index.js';
import type { Conversation } from './conversation.js';
import { t } from './texts.js';

/** Give it a `key` for each conversation. */
export function SummaryControls({ conversation }: { conversation: Conversation }): VNode | null {
  const { name } = conversation;
  const remembered = conversation.turns.value?.findLast(({ messages }) => messages.length > 0);
  const ended = remembered?.progress?.ended?.ended_at;
  const [isOpen, setOpen] = useState(false);
  const { value: summary, reload } = useLoad(
    async (signal) =>
      remembered ? (await client.sessions.memory(name, { signal })).summary : null,
    [Boolean(remembered)],
  );
  // A job makes a summary of its own when the window is full.
  useEffect(() => {
    if (ended) reload();
  }, [ended]);

  const summarise = useSummarise(name, me().name, reload);
  // With nothing said since the last summary, no new one would come.
  const isCurrent = summary && ended && Date.parse(summary.created_at) > Date.parse(ended);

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
        onClick={() => (isCurrent ? setOpen(true) : summarise.run())}
      >
        {t.summary.make}
      </Button>
      {isOpen && summary && (
        <Dialog wide title={t.summary.title} onClose={() => setOpen(false)}>
          <Notes summary={summary} />
        </Dialog>
      )}
    </>
  );
}
