import { z } from 'zod';
import { requireStart, type Ticket, type Tool, type ToolResult } from '#agent';
import { messageOf, shorten } from '#base';
import type { Agent } from '#config';
import {
  hasEnded,
  type InputFile,
  type Job,
  JobInput,
  type JsonObject,
  KeyName,
  type Limits,
  tokensOf,
} from '#protocol';
import { defineTool, DELEGATE_TOOL, parseArguments } from '#tools';
import type { Workspace } from '#workspace';
import { bringBack, digestOf, gather } from './handed-files.js';
import type { RunOptions } from './run.js';
import type { Services } from './services.js';

export const MAX_DEPTH = 2;

const MAX_CHILDREN = 32;
const ANSWER_CHARS = 24_000;
const LIST_CHARS = 6000;

/** How a job reaches the queue. */
export interface Children {
  newId: () => string;
  /** Does nothing if this child has been made before. */
  start: (id: string, input: JobInput, files: InputFile[]) => Promise<void>;
  find: (id: string) => Promise<Job | undefined>;
  workspaceOf: (child: Job) => Promise<string>;
}

const Input = z.object({
  prompt: z
    .string()
    .max(1_000_000)
    .regex(/\S/)
    .describe('The whole task: the agent sees nothing else'),
  agent: z.string().optional(),
  files: z.array(z.string()).default([]).describe('Files and folders to give it'),
});

export interface Parent {
  agent: Agent;
  workspace: Workspace;
  children: Children;
}

export function delegateTool(
  { config }: Services,
  { input, log, signal }: RunOptions,
  { agent, workspace, children }: Parent,
): Tool {
  function childAgent(name = agent.name): Agent {
    const { agents } = input.grant;
    const found = KeyName.safeParse(name).success ? config.agent(name) : undefined;
    if (found && (agents?.includes(found.name) ?? true)) return found;
    const names = config
      .agents()
      .map((other) => other.name)
      .filter((other) => agents?.includes(other) ?? true);
    throw new Error(
      `there is no agent ${JSON.stringify(name)}. The agents are: ${names.join(', ')}.`,
    );
  }

  /** What is left is split evenly between the children still to start and the parent itself. */
  function shareOf(part: 'tokens' | 'usd', together: number): number | undefined {
    const limit = input.limits[part];
    if (limit === undefined) return undefined;
    const { usage, openCalls } = log.state;
    const lent = openCalls.reduce((sum, { ticket }) => sum + (ticket?.[part] ?? 0), 0);
    const share =
      (limit - lent - (part === 'tokens' ? tokensOf(usage) : (usage.usd ?? limit))) /
      (together + 1);
    const amount = part === 'tokens' ? Math.floor(share) : share;
    if (amount <= 0) throw new Error('the budget has nothing left for another job.');
    return amount;
  }

  function childInput(given: JsonObject, { tokens, usd }: Ticket): JobInput {
    const { prompt, agent: name } = parseArguments(Input, given);
    const child = childAgent(name);
    const { usable, policy, standing } = requireStart(log.state);
    const rights = {
      agent: agent.name,
      usable,
      policy,
      standing,
      network: agent.network,
      recall: agent.recall,
    };
    return JobInput.parse({
      prompt,
      agent: child.name,
      ...(child.model === undefined && { model: input.model, model_options: input.model_options }),
      env: input.env,
      approvals: input.approvals,
      track_changes: true,
      metadata: input.metadata,
      limits: lowerOf({ ...input.limits, tokens, usd }, child.limits),
      grant: { ...input.grant, ancestors: [...input.grant.ancestors, rights] },
    });
  }

  const description = `Have a sub-agent do a task in a workspace of its own. You get its answer and the files that it changed. Several calls in one reply run at once.`;
  return {
    ...defineTool({
      name: DELEGATE_TOOL,
      description,
      input: Input,
      readOnly: false,
      run: () => Promise.reject(new Error('only a queue can run it.')),
    }),
    remote: {
      async plan(given, together) {
        const { agent: name, files } = parseArguments(Input, given);
        childAgent(name);
        const { endedCalls, openCalls } = log.state;
        const earlier = [...endedCalls, ...openCalls.filter(({ started }) => started)];
        if (earlier.filter(({ call }) => call.name === DELEGATE_TOOL).length >= MAX_CHILDREN) {
          throw new Error(
            `a job can delegate at most ${MAX_CHILDREN} times. Do the rest yourself.`,
          );
        }
        const digests = (await gather(workspace, files, signal)).map(
          ({ path, bytes }) => [path, digestOf(bytes)] as const,
        );
        return {
          job: children.newId(),
          tokens: shareOf('tokens', together),
          usd: shareOf('usd', together),
          given: Object.fromEntries(digests),
        };
      },
      async begin(given, ticket) {
        if (await children.find(ticket.job)) return;
        const files = await gather(workspace, Object.keys(ticket.given), signal);
        const encoded = files.map(({ path, bytes }): InputFile => ({
          path,
          content: bytes.toString('base64'),
          encoding: 'base64',
        }));
        await children.start(ticket.job, childInput(given, ticket), encoded);
      },
      async collect(ticket) {
        const child = await children.find(ticket.job);
        if (!child)
          throw new Error(`the job ${ticket.job} was deleted, and its outcome is unknown.`);
        if (!hasEnded(child.status)) return undefined;
        if (child.status !== 'completed') return report(child, []);
        const { changes } = child;
        if (!changes)
          return report(child, ['Its changes could not be worked out, so no file came back.']);
        const source = async (): Promise<Workspace> => ({
          ...workspace,
          root: await children.workspaceOf(child),
        });
        const notes = await source()
          .then((from) => bringBack(changes, from, workspace, ticket, signal))
          .catch((error: unknown) => [`Its files could not be brought back: ${messageOf(error)}`]);
        signal.throwIfAborted();
        return report(child, notes);
      },
    },
  };
}

function lowerOf(limits: Limits, ceilings: Partial<Limits>): Partial<Limits> {
  const own = new Map<string, number | undefined>(Object.entries(limits));
  const lowered = Object.entries(ceilings).map(
    ([name, value]) => [name, Math.min(value, own.get(name) ?? value)] as const,
  );
  return { ...limits, ...Object.fromEntries(lowered) };
}

function report({ id, status, output, error, usage }: Job, notes: string[]): ToolResult {
  const text = [
    `${id} ${status}.`,
    shorten(error?.message ?? output ?? '', ANSWER_CHARS),
    shorten(notes.join('\n'), LIST_CHARS),
  ];
  return {
    status: status === 'completed' ? 'ok' : 'error',
    output: text.filter(Boolean).join('\n\n'),
    usage,
  };
}
