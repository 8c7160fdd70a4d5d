import { isDeepStrictEqual } from 'node:util';
import { OUTCOME_UNKNOWN, type Tool, type ToolResult } from '#agent';
import { unlessAborted } from '#base';
import { withoutIdleNulls } from '#models/schema';
import type { JsonObject } from '#protocol';
import type { Workspace } from '#workspace';
import { guessSubject } from '../define.js';
import type { Connection } from './connection.js';
import { asFailure } from './failure.js';
import type { Link } from './link.js';
import { nameTools, prefixOf } from './names.js';
import { toResult } from './result.js';
import type { Listing, McpServer } from './types.js';

const SESSION_GONE = [404, 410];
const STATE_LOST = '[This server was connected anew, so what earlier calls left in it is gone.]';

/** One server's tools, as one job sees them. They stay on offer when the connection is lost. */
export class Offer {
  tools: Tool[] = [];
  private listing: Listing | undefined;
  private lastCalled: Connection | undefined;

  constructor(
    private readonly name: string,
    private readonly server: McpServer,
    private readonly link: Link,
    private readonly job: { workspace: Workspace; prefixes: string[] },
  ) {
    if (server.scope === 'job') this.adopt(link.history.listing);
  }

  get holdsState(): boolean {
    return this.server.scope === 'job' && this.lastCalled?.usable === true;
  }

  get warnings(): string[] {
    const { connection, history } = this.link;
    const warnings = [...(this.listing?.warnings ?? [])];
    if (history.trouble && (!connection || connection.stale)) {
      const effect = this.listing ? 'may not work' : 'are missing';
      warnings.push(`It ${history.trouble.failure.message}, so its tools ${effect}.`);
    }
    return warnings.map((warning) => `MCP server ${this.name}: ${warning}`);
  }

  /** Says whether `tools` has changed. */
  async update(): Promise<boolean> {
    const { link } = this;
    if (!link.connection && !this.listing) await link.refresh();
    // A listing that another job began may be from before this job's change.
    for (let turn = 0; turn < 2 && link.connection?.stale; turn++) await link.refresh();
    return this.adopt(link.connection?.listing);
  }

  private adopt(listing: Listing | undefined): boolean {
    if (!listing || listing === this.listing) return false;
    const isSame = isDeepStrictEqual(listing.tools, this.listing?.tools);
    this.listing = listing;
    if (isSame) return false;
    const named = nameTools(listing.tools, prefixOf(this.name, this.server), this.job.prefixes);
    this.tools = [...named].map(([name, { name: original, description, parameters }]) => ({
      name,
      description,
      parameters,
      subject: guessSubject,
      asks: this.server.approval === 'ask',
      // A server's word that a tool changes nothing is not enough to run it twice.
      readOnly: false,
      run: (input, { signal }) =>
        this.call(name, original, withoutIdleNulls(input, parameters), signal),
    }));
    return true;
  }

  private async call(
    name: string,
    original: string,
    input: JsonObject,
    signal: AbortSignal,
  ): Promise<ToolResult> {
    const earlier = this.lastCalled;
    let result: ToolResult | undefined;
    for (let mayResend = true; !result; mayResend = false) {
      let sent = false;
      try {
        const connection = await unlessAborted(this.link.connect(), signal);
        signal.throwIfAborted();
        this.lastCalled = connection;
        sent = true;
        const answer = await connection.call(original, input, signal);
        result = await toResult(name, answer, this.job.workspace);
      } catch (error) {
        if (signal.aborted) throw error;
        const { message, facts } = asFailure(error);
        const what = `The MCP server ${this.name} ${message}.`;
        if (sent && !facts.refused) {
          result = { status: 'interrupted', output: `${what} ${OUTCOME_UNKNOWN}` };
        } else if (!(sent && mayResend && SESSION_GONE.includes(facts.status ?? 0))) {
          result = {
            status: 'error',
            output: `Error: ${what} This call was not run.`,
            details: { fault: 'not_run' },
          };
        }
      }
    }
    const lostState = this.server.scope === 'job' && earlier && earlier !== this.lastCalled;
    return lostState ? { ...result, output: `${STATE_LOST}\n${result.output}` } : result;
  }
}
