// One `session/prompt`, as a job.
import {
  type AgentContext,
  type Diff,
  type PermissionOption,
  type PromptRequest,
  type PromptResponse,
  RequestError,
  type RequestPermissionRequest,
} from '@agentclientprotocol/sdk';
import {
  type Action,
  ActionAnswer,
  type Call,
  type Errand,
  ErrandError,
  followJob,
  type Item,
  type NewJob,
  summarizeTurn,
} from '#protocol';
import { describeCall, readPrompt, toUpdates } from './translate.js';

const OPTIONS: PermissionOption[] = [
  { optionId: 'allow', kind: 'allow_once', name: 'Allow' },
  { optionId: 'allow_always', kind: 'allow_always', name: 'Always allow this tool' },
  { optionId: 'reject', kind: 'reject_once', name: 'Reject' },
  { optionId: 'never', kind: 'reject_always', name: 'Never allow this tool' },
];

/** Where the turns of one ACP session run. */
export interface AcpSession {
  errand: Errand;
  /** Further fields of each job, such as the session that makes them one conversation. */
  jobFields?: Partial<NewJob>;
  /** Tells what a call would do to a file, for the user who is asked about it. */
  preview?: (call: Call) => Promise<Diff | undefined>;
  close?: () => Promise<unknown>;
}

export interface Turn {
  client: AgentContext;
  /** Cancels the job. */
  signal: AbortSignal;
  /** ACP has no place for a warning. */
  onWarning?: (warning: { code: string; message: string }) => void;
}

export async function takeTurn(
  { errand: { jobs }, jobFields, preview }: AcpSession,
  { sessionId, prompt }: PromptRequest,
  { client, signal, onWarning }: Turn,
): Promise<PromptResponse & { usage: object }> {
  function onItem(item: Item): void {
    if (item.type === 'warning') onWarning?.(item);
    for (const update of toUpdates(item)) {
      // A write only fails once the client has gone, which ends the turn.
      client.notify('session/update', { sessionId, update }).catch(() => undefined);
    }
  }

  async function ask({ type }: Action, call: Call): Promise<ActionAnswer | undefined> {
    if (type !== 'approval') return undefined;
    const change = await preview?.(call);
    const content = change && [{ type: 'diff' as const, ...change }];
    const toolCall = { ...describeCall(call), content };
    const request: RequestPermissionRequest = { sessionId, toolCall, options: OPTIONS };
    // A question that fails or gets a malformed answer is a refusal, or the job would wait on.
    const decision = await client
      .request('session/request_permission', request)
      .then(({ outcome }) => outcome.outcome === 'selected' && outcome.optionId)
      .catch(() => undefined);
    return ActionAnswer.safeParse({ decision }).data ?? { decision: 'reject' };
  }

  const { id } = await jobs.create({ ...jobFields, ...readPrompt(prompt) }).catch(refuseInAcp);
  const end = await followJob(jobs, id, { onItem, ask, cancel: signal }).catch(refuseInAcp);
  const { error } = end.job;
  const { stopReason, usage } = summarizeTurn(end);
  if (stopReason) return { stopReason, usage };
  if (error?.code === 'step_limit') return { stopReason: 'max_turn_requests', usage };
  throw RequestError.internalError(error, error?.message);
}

function refuseInAcp(error: unknown): never {
  if (!(error instanceof ErrandError)) throw error;
  throw error.code === 'invalid_request' || error.code === 'too_large'
    ? RequestError.invalidParams(undefined, error.message)
    : RequestError.internalError({ code: error.code }, error.message);
}
