import { createHash } from 'node:crypto';

/** The same seed gives the same choices. */
export class Random {
  private draws = 0;

  constructor(private readonly seed: string) {}

  between(low: number, high: number): number {
    const digest = createHash('sha256')
      .update(`${this.seed}:${this.draws++}`)
      .digest();
    return low + (digest.readUInt32BE() / 2 ** 32) * (high - low);
  }

  chance(share: number): boolean {
    return this.between(0, 1) < share;
  }

  pick<T>(items: readonly T[]): T {
    const item = items[Math.floor(this.between(0, items.length))];
    if (item === undefined) throw new Error('There is nothing to pick from.');
    return item;
  }

  shuffled<T>(items: readonly T[]): T[] {
    return items
      .map((item) => ({ item, place: this.between(0, 1) }))
      .toSorted((a, b) => a.place - b.place)
      .map(({ item }) => item);
  }
}
