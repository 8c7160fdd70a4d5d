import { unlessAborted } from '#base';

/** Lets a limited number of tasks run at once, first come first served. */
export class Slots {
  private readonly waiting = new Set<() => void>();
  private limit = Infinity;
  private taken = 0;

  resize(limit = Infinity): void {
    this.limit = limit;
    this.admit();
  }

  async run<T>(task: () => Promise<T>, signal: AbortSignal): Promise<T> {
    let enter = (): void => undefined;
    const turn = new Promise<void>((resolve) => (enter = resolve));
    this.waiting.add(enter);
    this.admit();
    try {
      await unlessAborted(turn, signal);
      signal.throwIfAborted();
      return await task();
    } finally {
      if (!this.waiting.delete(enter)) this.taken--;
      this.admit();
    }
  }

  private admit(): void {
    for (const enter of this.waiting) {
      if (this.taken >= this.limit) return;
      this.taken++;
      this.waiting.delete(enter);
      enter();
    }
  }
}
