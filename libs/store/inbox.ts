/** A reader that falls further behind than this reads from the log, at its own pace. */
const MAX_HELD_CHARS = 256 * 1024;

/** The published entries that one reader has not taken yet. */
export class Inbox {
  private held: string[] = [];
  private heldChars = 0;
  private behind = false;
  private wake: (() => void) | undefined;

  /** Takes a message of log.lua: the id of the last entry, then the entries if they are small. */
  receive(message: string | undefined): void {
    this.heldChars += message?.length ?? 0;
    if (message === undefined || this.heldChars > MAX_HELD_CHARS) this.behind = true;
    else this.held.push(message);
    this.wake?.();
  }

  /** The next entries after `after`; `behind` if the log must be read; nothing once aborted. */
  async take(after: number, signal: AbortSignal): Promise<string[] | 'behind'> {
    if (!this.behind && this.held.length === 0) await this.arrival(signal);
    const { held, behind } = this;
    this.held = [];
    this.heldChars = 0;
    this.behind = false;
    if (behind) return 'behind';
    const entries: string[] = [];
    for (const message of held) {
      const [lastId, ...batch] = message.split('\n');
      const wanted = Number(lastId) - after - entries.length;
      if (wanted > batch.length) return 'behind';
      if (wanted > 0) entries.push(...batch.slice(-wanted));
    }
    return entries;
  }

  private arrival(signal: AbortSignal): Promise<void> {
    if (signal.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        signal.removeEventListener('abort', wake);
        this.wake = undefined;
        resolve();
      };
      this.wake = wake;
      signal.addEventListener('abort', wake);
    });
  }
}
