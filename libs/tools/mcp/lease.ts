import { isDeepStrictEqual } from 'node:util';
import { OUTCOME_UNKNOWN, type Tool, type ToolContext, type ToolResult } from '#agent';
import { unlessAborted } from '#base';
import { dropUnwantedNulls } from '#models/schema';
import type { JsonObject } from '#protocol';
import { guessSubject } from '../define.js';
import type { Connection } from './connection.js';
import type { Connector } from './connector.js';
import { asFailure } from './failure.js';
import { formatInstructions } from './instructions.js';
import type { ListedTool, ToolList } from './listing.js';
import { nameTools, mcpToolPrefix } from './names.js';
import { toResult } from './result.js';
import type { McpJob } from './types.js';

const STATE_LOST = '[This server was connected anew, so what earlier calls left in it is gone.]';

interface McpTool extends Tool {
  /** It is offered only once the model has looked for it. */
  onDemand: boolean;
}

/** The MCP servers of one run of a job. */
export interface McpLease {
  /** Gives the same array until a tool changes. Rejects only once the signal is aborted. */
  tools(signal: AbortSignal): Promise<McpTool[]>;
  /** What the servers that have any of these tools say on how to use them, as text for the model. */
  instructions(usable: Tool[]): string;
  /** What the job should be told and has not been yet. */
  takeWarnings(): string[];
  /** A server of this job's own has been called and is still connected. */
  holdsState(): boolean;
  /** Resolves once the job's own servers have stopped. */
  release(): Promise<void>;
}

export function createLease(servers: ServerTools[], giveBack: () => Promise<unknown>): McpLease {
  const told = new Set<string>();
  let tools = servers.flatMap((server) => server.tools);
  let released: Promise<void> | undefined;

  async function update(server: ServerTools): Promise<void> {
    if (await server.update()) tools = servers.flatMap((each) => each.tools);
  }

  return {
    async tools(signal) {
      if (servers.length > 0) await unlessAborted(Promise.all(servers.map(update)), signal);
      return tools;
    },
    instructions: (usable) =>
      formatInstructions(
        servers
          .filter((server) => server.tools.some((tool) => usable.includes(tool)))
          .map((server) => server.instructions),
      ),
    takeWarnings() {
      const all = new Set(servers.flatMap((server) => server.warnings));
      const fresh = [...all].filter((warning) => !told.has(warning));
      for (const warning of fresh) told.add(warning);
      return fresh;
    },
    holdsState: () => servers.some((server) => server.holdsState),
    release: () => (released ??= giveBack().then(() => undefined)),
  };
}

/** One server's tools, as one job sees them. They stay available when the connection is lost. */
export class ServerTools {
  tools: McpTool[] = [];
  private listing: ToolList | undefined;
  private lastCalled: Connection | undefined;

  constructor(
    private readonly connector: Connector,
    private readonly job: McpJob,
    private readonly prefixes: string[],
  ) {
    if (this.isJobsOwn) this.adopt(connector.history.listing);
  }

  private get isJobsOwn(): boolean {
    return this.connector.endpoint.server.scope === 'job';
  }

  get holdsState(): boolean {
    return this.isJobsOwn && this.lastCalled?.usable === true;
  }

  get instructions(): { prefix: string; text?: string } {
    const { name, server } = this.connector.endpoint;
    return { prefix: mcpToolPrefix(name, server), text: this.listing?.instructions };
  }

  get warnings(): string[] {
    const { connection, history, endpoint } = this.connector;
    const warnings = [...(this.listing?.warnings ?? [])];
    if (history.lastFailure && (!connection || connection.stale)) {
      const effect = this.listing ? 'may not work' : 'are missing';
      warnings.push(`It ${history.lastFailure.failure.message}, so its tools ${effect}.`);
    }
    return warnings.map((warning) => `MCP server ${endpoint.name}: ${warning}`);
  }

  /** Says whether `tools` has changed. */
  async update(): Promise<boolean> {
    const { connector } = this;
    if (!connector.connection && !this.listing) await connector.refresh();
    // A listing that another job began may be from before this job's change.
    for (let turn = 0; turn < 2 && connector.connection?.stale; turn++) await connector.refresh();
    return this.adopt(connector.connection?.listing);
  }

  private adopt(listing: ToolList | undefined): boolean {
    if (!listing || listing === this.listing) return false;
    const isSame = isDeepStrictEqual(listing.tools, this.listing?.tools);
    this.listing = listing;
    if (isSame) return false;
    const { endpoint } = this.connector;
    const named = nameTools(
      listing.tools,
      mcpToolPrefix(endpoint.name, endpoint.server),
      this.prefixes,
    );
    this.tools = [...named].map(([name, listed]) => ({
      name,
      description: listed.description,
      parameters: listed.parameters,
      onDemand: listed.readsResources === true,
      subject: guessSubject,
      asks: endpoint.server.approval === 'ask',
      // A server's read-only hint is not trusted enough to run a call again after a crash.
      readOnly: false,
      run: (input, context) =>
        this.call(name, listed, dropUnwantedNulls(input, listed.parameters), context),
    }));
    return true;
  }

  private async call(
    name: string,
    listed: ListedTool,
    input: JsonObject,
    { signal, traceparent }: ToolContext,
  ): Promise<ToolResult> {
    const earlier = this.lastCalled;
    let result: ToolResult | undefined;
    for (let mayResend = true; !result; mayResend = false) {
      let sent = false;
      try {
        const connection = await unlessAborted(this.connector.connect(), signal);
        signal.throwIfAborted();
        this.lastCalled = connection;
        sent = true;
        const answer = await (listed.readsResources
          ? connection.readResources(input, signal)
          : connection.call(listed.name, input, signal, traceparent));
        const { key, workspace } = this.job;
        result = await toResult(name, answer, { key, workspace, signal });
      } catch (error) {
        if (signal.aborted) throw error;
        const { message, facts } = asFailure(error);
        const what = `The MCP server ${this.connector.endpoint.name} ${message}.`;
        if (sent && !facts.refused) {
          result = { status: 'interrupted', output: `${what} ${OUTCOME_UNKNOWN}` };
        } else if (!(sent && mayResend && facts.expired)) {
          const output = `Error: ${what} This call was not run.`;
          result = { status: 'error', output, details: { fault: 'not_run' } };
        }
      }
    }
    const lostState = this.isJobsOwn && earlier && earlier !== this.lastCalled;
    return lostState ? { ...result, output: `${STATE_LOST}\n${result.output}` } : result;
  }
}
