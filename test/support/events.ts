const event = (type: string, data: object = {}): object => ({ type, job: 'job_1', data });

const action = (call: string, type: string): object => ({
  id: `act_${call}`,
  type,
  call_id: call,
  name: call,
  arguments: { n: 1 },
});

/** Events with just the fields that the transcript reads. A call's name is also its id. */
export const events = {
  started: (profile = 'code', reason = 'default') =>
    event('job.started', { model: 'big', profile, reason }),
  step: event('step.started', { step: 1, max: 30 }),
  text: (text: string) => event('text.delta', { text }),
  reset: event('step.reset', { reason: 'The connection broke.' }),
  replied: (text: string, calls: (string | object)[] = [], model = 'big') =>
    event('model.replied', {
      text,
      model,
      tool_calls: calls.map((call) =>
        typeof call === 'string' ? { id: call, name: call, arguments: { n: 1 } } : call,
      ),
    }),
  required: (call: string, type = 'approval') => event('action.required', action(call, type)),
  resolved: (call: string) => event('action.resolved', { id: `act_${call}` }),
  childRequired: (call: string) =>
    event('child_action.required', {
      ...action(call, 'approval'),
      id: `act_child_${call}`,
      job: 'job_2',
    }),
  childResolved: (call: string) => event('child_action.resolved', { id: `act_child_${call}` }),
  waiting: event('job.waiting'),
  began: (call: string) => event('tool.started', { call_id: call, name: call }),
  ended: (call: string, status = 'ok', output = 'out', details?: object) =>
    event('tool.ended', { call_id: call, name: call, status, output, details }),
  warning: (code: string, message = '') => event('warning', { code, message }),
  completed: event('job.completed', { status: 'completed', error: null }),
  cancelled: event('job.cancelled', { status: 'cancelled', error: null }),
  failed: (code: string, message: string) =>
    event('job.failed', { status: 'failed', steps: 30, error: { code, message } }),
};
