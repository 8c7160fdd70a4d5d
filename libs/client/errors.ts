export interface ErrorDetails {
  /** The HTTP status, if the server answered. */
  status?: number;
  /** The field at fault. */
  param?: string;
  /** How long the server asked us to stay away. */
  retryAfterSeconds?: number;
  cause?: unknown;
}

/** `code` is the server's, such as `not_found`, or the client's own. Expect new ones. */
export class ErrandError extends Error {
  override readonly name: string = 'ErrandError';
  readonly status: number | undefined;
  readonly param: string | undefined;
  readonly retryAfterSeconds: number | undefined;

  constructor(
    readonly code: string,
    message: string,
    { status, param, retryAfterSeconds, cause }: ErrorDetails = {},
  ) {
    super(message, cause === undefined ? undefined : { cause });
    this.status = status;
    this.param = param;
    this.retryAfterSeconds = retryAfterSeconds;
  }
}

export class AgentBusyError extends ErrandError {
  override readonly name = 'AgentBusyError';

  constructor() {
    super('busy', 'This agent is busy. It takes one turn at a time.');
  }
}

export function hasCode(error: unknown, ...codes: string[]): error is ErrandError {
  return error instanceof ErrandError && codes.includes(error.code);
}
