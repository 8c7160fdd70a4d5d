import { isDeepStrictEqual } from 'node:util';
import { endpointOf } from './endpoint.js';
import { leaseOf, type McpLease } from './lease.js';
import { type History, Link } from './link.js';
import { prefixOf } from './names.js';
import { Offer } from './offer.js';
import type { McpJob, McpOptions, McpServer, McpServers } from './types.js';

const IDLE_SECONDS = 600;
const MAX_IDLE = 64;
const RETRY_SECONDS = 10;

export interface McpPool {
  /** Starts nothing: the first `tools()` does. */
  lease(job: McpJob): McpLease;
  /** For later leases. Those that are held keep the servers that they began with. */
  update(servers: McpServers): void;
  close(): Promise<void>;
}

/** A server as it is configured now. Its maps are by key, or by '' if it is shared. */
interface Entry {
  name: string;
  server: McpServer;
  histories: Map<string, History>;
  kept: Map<string, Loan>;
}

interface Loan {
  entry: Entry;
  owner: string;
  link: Link;
  jobs: number;
}

/** Keeps connections between jobs, so that a job pays no handshake. */
export function openMcp(servers: McpServers, options: McpOptions): McpPool {
  const { idleSeconds = IDLE_SECONDS, maxIdle = MAX_IDLE, retrySeconds = RETRY_SECONDS } = options;
  const loans = new Set<Loan>();
  /** Longest idle first. */
  const idle = new Map<Loan, NodeJS.Timeout>();
  let entries: Entry[] = [];

  function borrow(entry: Entry, job: McpJob): Loan {
    const { name, server, histories, kept } = entry;
    const owner = server.scope === 'shared' ? '' : job.key;
    let loan = kept.get(owner);
    if (!loan) {
      const history = histories.get(owner) ?? {};
      histories.set(owner, history);
      const link = new Link(endpointOf(name, server, options, job), history, retrySeconds * 1000);
      loan = { entry, owner, link, jobs: 0 };
      loans.add(loan);
      if (server.scope !== 'job') kept.set(owner, loan);
    }
    endIdling(loan);
    loan.jobs++;
    return loan;
  }

  async function giveBack(loan: Loan): Promise<void> {
    if (--loan.jobs > 0) return;
    if (loan.entry.server.scope === 'job') return drop(loan);
    if (!entries.includes(loan.entry)) return void drop(loan);
    idle.set(loan, setTimeout(() => void drop(loan), idleSeconds * 1000).unref());
    const [oldest] = idle.keys();
    if (oldest && idle.size > maxIdle) void drop(oldest);
  }

  function endIdling(loan: Loan): void {
    clearTimeout(idle.get(loan));
    idle.delete(loan);
  }

  async function drop(loan: Loan): Promise<void> {
    endIdling(loan);
    loan.entry.kept.delete(loan.owner);
    await loan.link.close();
    loans.delete(loan);
  }

  function update(next: McpServers): void {
    entries = Object.entries(next).map(
      ([name, server]) =>
        entries.find((old) => old.name === name && isDeepStrictEqual(old.server, server)) ?? {
          name,
          server,
          histories: new Map(),
          kept: new Map(),
        },
    );
    for (const loan of idle.keys()) if (!entries.includes(loan.entry)) void drop(loan);
  }

  update(servers);
  return {
    update,
    lease(job) {
      const prefixes = entries.map(({ name, server }) => prefixOf(name, server));
      const borrowed = entries
        .filter(({ name, server }) => job.wanted(prefixOf(name, server)))
        .map((entry) => borrow(entry, job));
      const offers = borrowed.map(
        ({ entry, link }) =>
          new Offer(entry.name, entry.server, link, { workspace: job.workspace, prefixes }),
      );
      return leaseOf(offers, async () => {
        await Promise.all(borrowed.map(giveBack));
      });
    },
    async close() {
      entries = [];
      await Promise.all([...loans].map(drop));
    },
  };
}
