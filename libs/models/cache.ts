const MAX_ENTRIES = 256;

/** Values that expire. Callers choose the keys, so the one written longest ago makes room. */
export class Cache<Value> {
  private readonly entries = new Map<string, { value: Value; until: number }>();

  get(key: string): Value | undefined {
    const entry = this.entries.get(key);
    return entry && Date.now() < entry.until ? entry.value : undefined;
  }

  set(key: string, value: Value, lifeMs = Infinity): void {
    this.entries.delete(key);
    this.entries.set(key, { value, until: Date.now() + lifeMs });
    const [oldest = key] = this.entries.keys();
    if (this.entries.size > MAX_ENTRIES) this.entries.delete(oldest);
  }
}
