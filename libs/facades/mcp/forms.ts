// An action as a form for the client's user, and the filled form as the action's answer.
import { inputRequired, type InputRequest, inputResponse } from '@modelcontextprotocol/server';
import { stringifyJson } from '#base';
import {
  ActionAnswer,
  type ChildAction,
  hasCode,
  type Job,
  type Jobs,
  parseRequest,
} from '#protocol';
import { listAwaitedActions } from '../door/watch.js';

const DECISIONS = ActionAnswer.shape.decision.unwrap().options;

/** The forms are known by their actions' ids. */
export function toForms(action: ChildAction): Record<string, InputRequest> {
  const call = `${action.name} ${stringifyJson(action.arguments, undefined, 2)}`;
  const form =
    action.type === 'tool'
      ? inputRequired.elicit({
          message: `The job needs the output of this call:\n${call}`,
          requestedSchema: {
            type: 'object',
            properties: { output: { type: 'string', title: 'Output' } },
            required: ['output'],
          },
        })
      : inputRequired.elicit({
          message: `May the job make this call?\n${call}`,
          requestedSchema: {
            type: 'object',
            properties: {
              decision: { type: 'string', title: 'Decision', enum: DECISIONS },
              reason: { type: 'string', title: 'Reason', description: 'Told with a refusal' },
            },
            required: ['decision'],
          },
        });
  return { [action.id]: form };
}

/** Passes over a form whose action has been settled, so forms can be sent again. */
export async function submitForms(
  jobs: Jobs,
  job: Job,
  responses: Record<string, unknown> | undefined,
): Promise<void> {
  for (const action of listAwaitedActions(job)) {
    const response = inputResponse(responses, action.id);
    if (response.kind !== 'elicit') continue;
    const answer =
      response.action === 'accept'
        ? parseRequest(ActionAnswer, response.content ?? {})
        : toRefusal(action);
    await jobs.answer(action.job, action.id, answer).catch((error: unknown) => {
      if (!hasCode(error, 'conflict')) throw error;
    });
  }
}

/** A form that was closed is a refusal too, or the calling model would be left to allow the call. */
function toRefusal({ type }: ChildAction): ActionAnswer {
  return type === 'tool'
    ? { output: 'The user declined to answer.', error: true }
    : { decision: 'reject' };
}
