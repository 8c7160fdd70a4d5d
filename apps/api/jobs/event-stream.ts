import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { oncePerObject } from '#base';
import type { KeepBatch } from './slow-readers.js';

const HEARTBEAT_MS = 10_000;
/** A reader that takes nothing for this long is dropped. It can come back with Last-Event-ID. */
const STALL_MS = 30_000;
/** A reader is slow once one batch has taken it this long. */
const SLOW_MS = 2000;
const SLICE_BYTES = 64 * 1024;

/** One with only an id is no event. It tells the reader where to resume. */
export interface Frame {
  id: number | string;
  type?: string;
  json?: string;
}

const encode = oncePerObject((frames: Frame[]) =>
  Buffer.from(
    frames
      .map(({ id, type, json }) =>
        type ? `id: ${id}\nevent: ${type}\ndata: ${json}\n\n` : `id: ${id}\n\n`,
      )
      .join(''),
  ),
);

/** Writes server-sent events at the reader's pace, and ends the response after the last. */
export function streamEvents(
  response: ServerResponse,
  events: AsyncIterable<Frame[]>,
  signal: AbortSignal,
  keepIfSlow: KeepBatch,
): Promise<void> {
  return streamBatches(response, events, encode, signal, keepIfSlow);
}

/** The same for events of any form. `toBytes` gives one or more whole events. */
export async function streamBatches<Batch>(
  response: ServerResponse,
  batches: AsyncIterable<Batch>,
  toBytes: (batch: Batch) => Buffer,
  signal: AbortSignal,
  keepIfSlow: KeepBatch,
): Promise<void> {
  response.writeHead(200, {
    'Content-Type': 'text/event-stream; charset=utf-8',
    'Cache-Control': 'no-cache, no-transform',
    'X-Accel-Buffering': 'no',
  });
  response.flushHeaders();
  let isInsideEvent = false;
  const heartbeat = setInterval(() => isInsideEvent || response.write(':\n\n'), HEARTBEAT_MS);
  try {
    for await (const batch of batches) {
      isInsideEvent = true;
      await write(response, toBytes(batch), signal, keepIfSlow);
      isInsideEvent = false;
    }
    response.end();
  } catch (error) {
    if (!signal.aborted) throw error;
    response.destroy();
  } finally {
    clearInterval(heartbeat);
  }
}

/** In slices, so that a slow reader of one large event is not taken for a stalled one. */
async function write(
  response: ServerResponse,
  batch: Buffer,
  signal: AbortSignal,
  keepIfSlow: KeepBatch,
): Promise<void> {
  let slow: NodeJS.Timeout | undefined;
  let letGo: ReturnType<KeepBatch>;
  const keepOrDrop = (): void => {
    letGo = keepIfSlow(batch);
    if (!letGo) response.destroy();
  };
  try {
    for (let at = 0; at < batch.length; at += SLICE_BYTES) {
      if (response.write(batch.subarray(at, at + SLICE_BYTES))) continue;
      slow ??= setTimeout(keepOrDrop, SLOW_MS);
      const stall = setTimeout(() => response.destroy(), STALL_MS);
      await once(response, 'drain', { signal }).finally(() => clearTimeout(stall));
    }
  } finally {
    clearTimeout(slow);
    letGo?.();
  }
}
