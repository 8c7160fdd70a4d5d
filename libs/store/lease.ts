/** The time for which a worker can be sure that nobody else has been given its job. */
export class Lease {
  private readonly timer: NodeJS.Timeout;
  private renewedAt = performance.now();

  constructor(
    private readonly ms: number,
    readonly lapse: () => void,
  ) {
    this.timer = setTimeout(lapse, ms);
  }

  /** After a freeze, other callbacks can run before the timer does. */
  check(): void {
    if (performance.now() - this.renewedAt > this.ms) this.lapse();
  }

  renew(): void {
    this.check();
    this.renewedAt = performance.now();
    this.timer.refresh();
  }

  end(): void {
    clearTimeout(this.timer);
  }
}
