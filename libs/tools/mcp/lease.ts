import type { Tool } from '#agent';
import { unlessAborted } from '#base';
import type { Offer } from './offer.js';

/** The MCP servers of one run of a job. */
export interface McpLease {
  /** Gives the same array until a tool changes. Rejects only once the signal is aborted. */
  tools(signal: AbortSignal): Promise<Tool[]>;
  /** What the job should be told and has not been yet. */
  takeWarnings(): string[];
  /** A server of this job's own has been called and is still connected. */
  holdsState(): boolean;
  /** Resolves once the job's own servers have stopped. */
  release(): Promise<void>;
}

export function leaseOf(offers: Offer[], giveBack: () => Promise<void>): McpLease {
  const told = new Set<string>();
  let tools = offers.flatMap((offer) => offer.tools);
  let released: Promise<void> | undefined;

  async function update(offer: Offer): Promise<void> {
    if (await offer.update()) tools = offers.flatMap((each) => each.tools);
  }

  return {
    async tools(signal) {
      if (offers.length > 0) await unlessAborted(Promise.all(offers.map(update)), signal);
      return tools;
    },
    takeWarnings() {
      const all = new Set(offers.flatMap((offer) => offer.warnings));
      const fresh = [...all].filter((warning) => !told.has(warning));
      for (const warning of fresh) told.add(warning);
      return fresh;
    },
    holdsState: () => offers.some((offer) => offer.holdsState),
    release: () => (released ??= giveBack()),
  };
}
