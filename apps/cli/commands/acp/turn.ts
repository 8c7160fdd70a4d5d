import { resolve } from 'node:path';
import {
  type AgentContext,
  type PermissionOption,
  type PromptRequest,
  type PromptResponse,
  RequestError,
  type RequestPermissionRequest,
} from '@agentclientprotocol/sdk';
import { type Action, ActionAnswer, type JobEvent, Refusal } from '#protocol';
import { changeBy } from '../../standalone/calls.js';
import { warnOf } from '../../standalone/config.js';
import type { Conversation } from '../../standalone/conversation.js';
import { requestOf } from './prompt.js';
import { createTranslator, describeCall } from './updates.js';

const OPTIONS: PermissionOption[] = [
  { optionId: 'allow', kind: 'allow_once', name: 'Allow' },
  { optionId: 'allow_always', kind: 'allow_always', name: 'Always allow this tool' },
  { optionId: 'reject', kind: 'reject_once', name: 'Reject' },
  { optionId: 'never', kind: 'reject_always', name: 'Never allow this tool' },
];

export interface TurnResponse extends PromptResponse {
  usage: Record<'inputTokens' | 'outputTokens' | 'totalTokens', number>;
}

/** One `session/prompt`. */
export async function takeTurn(
  { conversation, workspace }: { conversation: Conversation; workspace: string },
  { sessionId, prompt }: PromptRequest,
  client: AgentContext,
  signal: AbortSignal,
): Promise<TurnResponse> {
  const translate = createTranslator();
  function onEvent(event: JobEvent): void {
    if (event.type === 'warning') warnOf(event.data);
    for (const update of translate(event)) {
      // A write only fails once the client has gone, which ends the turn.
      client.notify('session/update', { sessionId, update }).catch(() => undefined);
    }
  }

  async function ask(action: Action): Promise<ActionAnswer> {
    const change = await changeBy(action, workspace);
    const content = change && [
      {
        type: 'diff' as const,
        path: resolve(workspace, change.path),
        oldText: change.before,
        newText: change.after,
      },
    ];
    const toolCall = { ...describeCall({ ...action, id: action.call_id }), content };
    const request: RequestPermissionRequest = { sessionId, toolCall, options: OPTIONS };
    const reply = await client
      .request('session/request_permission', request)
      .catch(() => undefined);
    const decision = reply?.outcome.outcome === 'selected' ? reply.outcome.optionId : undefined;
    return ActionAnswer.safeParse({ decision }).data ?? { decision: 'reject' };
  }

  const { status, error, usage } = await conversation
    .run(requestOf(prompt), { onEvent, ask, signal })
    .catch((thrown: unknown) => {
      throw thrown instanceof Refusal
        ? RequestError.invalidParams(undefined, thrown.message)
        : thrown;
    });
  if (error) throw RequestError.internalError(error, error.message);
  return {
    stopReason: status === 'cancelled' ? 'cancelled' : 'end_turn',
    usage: {
      inputTokens: usage.input_tokens,
      outputTokens: usage.output_tokens,
      totalTokens: usage.input_tokens + usage.output_tokens,
    },
  };
}
