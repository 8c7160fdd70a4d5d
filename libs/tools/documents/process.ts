import { spawn } from 'node:child_process';
import { createRequire } from 'node:module';
import { FairQueue } from '#base';
import { IS_WINDOWS } from '#sandbox';
import { type Reply, type Request, type Result, type Task, UnreadableError } from './tasks.js';

const MAX_FILE_MB = 100;
const MAX_PARSERS = 3;
const PARSERS_FOR_KEY = 2;
const CPU_SECONDS: Record<Task, { base: number; perMb: number }> = {
  mail: { base: 3, perMb: 1 },
  document: { base: 20, perMb: 4 },
  image: { base: 40, perMb: 0 },
};
const MEMORY_KB = 1536 * 1024;
const LIMITED = `ulimit -c 0; ulimit -t "$0"; ulimit -d ${MEMORY_KB}; exec "$@"`;

const parsers = new FairQueue(MAX_PARSERS, PARSERS_FOR_KEY);

export interface Caller {
  key?: string;
  signal: AbortSignal;
}

/** An open file, or bytes. */
export type Source = { fd: number; size: number } | Buffer;

/** Calls take turns at parsing and at using the result, which bounds the memory of all together. */
export function inTurn<T>({ key = '', signal }: Caller, work: () => Promise<T>): Promise<T> {
  return parsers.run(key, work, signal);
}

/**
 * A damaged file can make a parser loop or allocate without end. A thread would not do: its
 * limits leave out buffers, and one large allocation there ends the whole process.
 */
export async function parseInProcess<T extends Task>(
  task: T,
  source: Source,
  request: Request<T>,
  signal: AbortSignal,
): Promise<Result<T>> {
  signal.throwIfAborted();
  const isBytes = Buffer.isBuffer(source);
  const megabytes = (isBytes ? source.length : source.size) / 2 ** 20;
  if (megabytes > MAX_FILE_MB) throw new UnreadableError(`it is over ${MAX_FILE_MB} MB`);
  const script = createRequire(import.meta.url).resolve('#tools/parser');
  const node = [process.execPath, '--max-old-space-size=512', script, task] as const;
  const seconds = Math.round(CPU_SECONDS[task].base + CPU_SECONDS[task].perMb * megabytes);
  const [program, ...args] = IS_WINDOWS
    ? node
    : ['/bin/sh', '-c', LIMITED, String(seconds), ...node];
  const child = spawn(program, args, {
    // Windows has no ulimit, so the clock stands in for the CPU's time.
    timeout: IS_WINDOWS ? seconds * 1000 : undefined,
    env: {},
    stdio: [isBytes ? 'pipe' : source.fd, 'ignore', 'ignore', 'ipc'],
    serialization: 'advanced',
    detached: true,
    killSignal: 'SIGKILL',
    signal,
  });
  // A parser that dies before it has read everything is reported by its `close`.
  child.send(request, () => undefined);
  if (isBytes) child.stdin?.on('error', () => undefined).end(source);
  const reply = await new Promise<Reply<T>>((resolve, reject) => {
    child.on('error', reject);
    child.on('message', (message: Reply<T>) => resolve(message));
    child.on('close', () => resolve({ problem: 'it is damaged, or too complex' }));
  });
  if ('problem' in reply) throw new UnreadableError(reply.problem);
  return reply.result;
}

/** For a `catch`. Makes an unreadable file's reason into a whole message, and passes other errors on. */
export function explain(toMessage: (reason: string) => string): (error: unknown) => never {
  return (error) => {
    throw error instanceof UnreadableError ? new Error(toMessage(error.message)) : error;
  };
}
