import { ErrandError } from '#protocol';

export { ErrandError, hasCode } from '#protocol';

export class AgentBusyError extends ErrandError {
  override readonly name = 'AgentBusyError';

  constructor() {
    super('busy', 'This agent is busy. It takes one turn at a time.');
  }
}
