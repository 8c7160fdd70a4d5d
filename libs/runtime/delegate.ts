import { z } from 'zod';
import { requireStart, type Run, type ChildTicket, type Tool, type ToolResult } from '#agent';
import { errorMessage, shorten } from '#base';
import type { Agent, LiveConfig } from '#config';
import {
  hasEnded,
  type InputFile,
  type Job,
  JobInput,
  type JsonObject,
  KeyName,
  type Limits,
  totalTokens,
} from '#protocol';
import { defineTool, DELEGATE_TOOL, parseArguments } from '#tools';
import type { DiskGuard, Workspace } from '#workspace';
import { bringBack, digest, readFiles } from './child-files.js';
import { listAgents } from './permissions.js';
import { DELEGATE } from './prompts.js';

export const MAX_DEPTH = 2;

const MAX_CHILDREN = 32;
const ANSWER_CHARS = 24_000;
const LIST_CHARS = 6000;

/** How a job starts other jobs and finds them again. */
export interface Children {
  newId: () => string;
  /** Does nothing if this child has been made before. */
  start: (id: string, input: JobInput, files: InputFile[]) => Promise<void>;
  find: (id: string) => Promise<Job | undefined>;
  findWorkspace: (child: Job) => Promise<string>;
}

const Input = z.object({
  prompt: z.string().max(1_000_000).regex(/\S/).describe(DELEGATE.prompt),
  agent: z.string().optional(),
  files: z.array(z.string()).default([]).describe(DELEGATE.files),
});

interface ParentJob extends Pick<Run, 'log' | 'signal'> {
  config: LiveConfig;
  input: JobInput;
  agent: Agent;
  workspace: Workspace;
  disk: DiskGuard;
  children: Children;
}

export function delegateTool(parent: ParentJob): Tool {
  const { config, input, agent, workspace, disk, children, log, signal } = parent;

  function childAgent(name = agent.name): Agent {
    const { agents } = input.grant;
    const found = KeyName.safeParse(name).success ? config.agent(name) : undefined;
    if (found && (agents?.includes(found.name) ?? true)) return found;
    const known = listAgents(config, input.grant).map((other) => other.name);
    throw new Error(DELEGATE.unknownAgent(name, known));
  }

  /** What is left is split evenly between the children still to start and the parent itself. */
  function budgetShare(part: 'tokens' | 'usd', together: number): number | undefined {
    const limit = input.limits[part];
    if (limit === undefined) return undefined;
    const { usage, openCalls } = log.state;
    const lent = openCalls.reduce((sum, { ticket }) => sum + (ticket?.[part] ?? 0), 0);
    const spent = part === 'tokens' ? totalTokens(usage) : (usage.usd ?? limit);
    const share = (limit - lent - spent) / (together + 1);
    const amount = part === 'tokens' ? Math.floor(share) : share;
    if (amount <= 0) throw new Error(DELEGATE.noBudget);
    return amount;
  }

  function childInput(given: JsonObject, { tokens, usd }: ChildTicket): JobInput {
    const { prompt, agent: name } = parseArguments(Input, given);
    const child = childAgent(name);
    const { usable, policy, standing } = requireStart(log.state);
    const { network, recall } = agent;
    const rights = { agent: agent.name, usable, policy, standing, network, recall };
    return JobInput.parse({
      prompt,
      agent: child.name,
      ...(child.model === undefined && {
        model: input.model,
        model_options: input.model_options,
        think: input.think,
      }),
      env: input.env,
      plain_env: input.plain_env,
      approvals: input.approvals,
      track_changes: true,
      metadata: input.metadata,
      limits: capLimits({ ...input.limits, tokens, usd }, child.limits),
      grant: {
        ...input.grant,
        hadApprovers: child.approvers && true,
        ancestors: [...input.grant.ancestors, rights],
      },
    });
  }

  return {
    ...defineTool({
      name: DELEGATE_TOOL,
      description: DELEGATE.description,
      subject: 'prompt',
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
          throw new Error(DELEGATE.tooOften(MAX_CHILDREN));
        }
        const read = await readFiles(workspace, files, signal);
        return {
          job: children.newId(),
          tokens: budgetShare('tokens', together),
          usd: budgetShare('usd', together),
          given: Object.fromEntries([...read].map(([path, bytes]) => [path, digest(bytes)])),
        };
      },
      async begin(given, ticket) {
        if (await children.find(ticket.job)) return;
        const files = await readFiles(workspace, Object.keys(ticket.given), signal);
        const encoded = [...files].map(([path, bytes]): InputFile => ({
          path,
          content: bytes.toString('base64'),
          encoding: 'base64',
        }));
        const child = childInput(given, ticket);
        await disk.outlast(signal, async () => {
          // The files wait on disk for the child, and are counted when it writes them.
          if (encoded.length > 0) await disk.reserve(0);
          await children.start(ticket.job, child, encoded);
        });
      },
      async collect(ticket) {
        const child = await children.find(ticket.job);
        if (!child) throw new Error(DELEGATE.deleted(ticket.job));
        if (!hasEnded(child.status)) return undefined;
        if (child.status !== 'completed') return report(child, []);
        const { changes } = child;
        if (!changes) return report(child, [DELEGATE.changesUnknown]);
        const notes = await children
          .findWorkspace(child)
          .then((root) =>
            bringBack(changes, { ...workspace, root }, { workspace, disk }, ticket, signal),
          )
          .catch((error: unknown) => [DELEGATE.changesLost(errorMessage(error))]);
        signal.throwIfAborted();
        return report(child, notes);
      },
    },
  };
}

function capLimits(limits: Limits, ceilings: Partial<Limits>): Partial<Limits> {
  const own = new Map<string, number | undefined>(Object.entries(limits));
  const lowered = Object.entries(ceilings).map(
    ([name, value]) => [name, Math.min(value, own.get(name) ?? value)] as const,
  );
  return { ...limits, ...Object.fromEntries(lowered) };
}

function report({ id, status, output, error, usage }: Job, notes: string[]): ToolResult {
  const answer = shorten(output ?? '', ANSWER_CHARS);
  const cause = shorten(error?.message ?? '', LIST_CHARS);
  const parts = [`${id} ${status}.`, cause, answer, shorten(notes.join('\n'), LIST_CHARS)];
  const text = parts.filter(Boolean).join('\n\n');
  return { status: status === 'completed' ? 'ok' : 'error', output: text, usage };
}
