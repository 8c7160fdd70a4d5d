// Over HTTP/1.1 a browser gives a server six connections, for all its tabs together. A tab holds two
// streams at most, so the two visible tabs that were used last hold theirs, and two connections stay
// free for requests. Any other visible tab connects for a moment now and then. A hidden one does not.
import { computed, effect, signal } from '@preact/signals';
import { z } from 'zod';
import { onAbort, randomId } from '#base';

const STREAMING_TABS = 2;
const GLANCE_EVERY_MS = 5000;
const GLANCE_MS = 700;

const Claim = z.object({ tab: z.string(), isVisible: z.boolean() });

const tab = randomId(12);
const channel = new BroadcastChannel('errand-streams');
const isVisible = signal(false);
/** The visible tabs that were used after this one. */
const newerTabs = signal<string[]>([]);
const isGlancing = signal(false);

const hasTurn = computed(() => newerTabs.value.length < STREAMING_TABS);
const mayStream = computed(() => isVisible.value && (hasTurn.value || isGlancing.value));

function announce(visible: boolean): void {
  isVisible.value = visible;
  newerTabs.value = [];
  // oxlint-disable-next-line unicorn/require-post-message-target-origin -- a channel has no target
  channel.postMessage({ tab, isVisible: visible });
}

channel.addEventListener('message', ({ data }) => {
  const claim = Claim.safeParse(data).data;
  if (!claim) return;
  const others = newerTabs.value.filter((other) => other !== claim.tab);
  newerTabs.value = claim.isVisible ? [...others, claim.tab] : others;
});

const announceVisibility = (): void => announce(document.visibilityState === 'visible');
document.addEventListener('visibilitychange', announceVisibility);
addEventListener('focus', announceVisibility);
addEventListener('pagehide', () => announce(false));
announceVisibility();

effect(() => {
  if (hasTurn.value || !isVisible.value) return undefined;
  const timer = setInterval(() => {
    isGlancing.value = true;
    setTimeout(() => (isGlancing.value = false), GLANCE_MS);
  }, GLANCE_EVERY_MS);
  return () => clearInterval(timer);
});

/**
 * Runs `read` whenever this tab may hold a stream, and aborts it whenever the tab may not. So `read`
 * has to go on from where it was. This ends when `read` ends by itself, or when `stop` aborts.
 */
export function streamInTurns(
  stop: AbortSignal,
  read: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  if (stop.aborted) return Promise.resolve();
  return new Promise<void>((resolve, reject) => {
    let turn: AbortController | undefined;
    const unsubscribe = mayStream.subscribe((may) => {
      turn?.abort();
      if (!may) return;
      turn = new AbortController();
      const { signal: current } = turn;
      read(current).then(
        () => end(resolve),
        (error: unknown) => current.aborted || end(() => reject(error)),
      );
    });
    const unlink = onAbort(stop, () => end(resolve));
    function end(settle: () => void): void {
      unlink();
      unsubscribe();
      turn?.abort();
      settle();
    }
  });
}
