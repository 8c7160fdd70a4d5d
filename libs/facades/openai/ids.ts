// Every id leads to a place in a job's log, so that any process can serve it and none is stored.

/** A stretch of a job's log. It begins after the event `after`, which is 0 for the first. */
export interface Position {
  job: string;
  after: number;
}

const ID = /^([a-z]+)[_-]([0-9a-z]{22})_(0|[1-9]\d{0,8})(?:_(0|[1-9]\d{0,8}))?$/;

function writePosition({ job, after }: Position): string {
  return `${job.slice('job_'.length)}_${after}`;
}

export function responseId(position: Position): string {
  return `resp_${writePosition(position)}`;
}

export function completionId(position: Position): string {
  return `chatcmpl-${writePosition(position)}`;
}

/** `index` is the item's place in its stretch's output, or in its input for the prefix `in`. */
export function itemId(
  prefix: 'msg' | 'mcp' | 'mcpr' | 'fc' | 'call' | 'in',
  position: Position,
  index: number,
): string {
  return `${prefix}_${writePosition(position)}_${index}`;
}

/** Gives undefined for an id that errand did not make, or that has none of these prefixes. */
export function parseId(id: string, ...prefixes: string[]): Position | undefined {
  const [, prefix = '', job, after, index] = ID.exec(id) ?? [];
  const isKnown = prefixes.includes(prefix) && (prefix === 'resp') === (index === undefined);
  return isKnown ? { job: `job_${job}`, after: Number(after) } : undefined;
}
