import { gate } from '../basics.js';

/** Freezes a holder of a channel just before one of its operations, as SIGSTOP would, until `wake`. */
export class Trap {
  /** The operation that it froze before. */
  sprungAt: string | undefined;
  readonly sprung = gate();
  operations = 0;
  private readonly woken = gate();

  constructor(private readonly number: number) {}

  wake(): void {
    this.woken.open();
  }

  /** Gives `target` with these of its methods counted. While frozen, none of them starts or returns. */
  watch<T extends object>(target: T, ...names: (keyof T & string)[]): T {
    const watched = names.map((name) => {
      const method: unknown = target[name];
      if (typeof method !== 'function') throw new TypeError(`${name} is no method.`);
      return [
        name,
        (...args: unknown[]) => this.pass(name, args, () => method.apply(target, args)),
      ] as const;
    });
    const methods = new Map<unknown, unknown>(watched);
    return new Proxy(target, { get: (_, name) => methods.get(name) ?? Reflect.get(target, name) });
  }

  private async pass(name: string, [first]: unknown[], operate: () => unknown): Promise<unknown> {
    // A write of nothing only checks the lease, so a freeze before it is one after the step before.
    const isCounted = !(name === 'write' && JSON.stringify(first) === '{}');
    if (isCounted && ++this.operations === this.number) {
      this.sprungAt = name;
      this.sprung.open();
    }
    if (this.sprungAt) await this.woken.opened;
    try {
      return await operate();
    } finally {
      if (this.sprungAt) await this.woken.opened;
    }
  }
}
