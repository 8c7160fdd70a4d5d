import { EventSourceParserStream } from 'eventsource-parser/stream';
import { parseJson } from '#base';
import { hasEnded, Job, JobEvent } from '#protocol';
import { until } from './basics.js';

export interface Answer {
  status: number;
  headers: Headers;
  text: string;
  body: unknown;
}

export async function* readEventStream(response: Response): AsyncGenerator<JobEvent> {
  if (response.status !== 200 || !response.body)
    throw new Error(`No stream: ${response.status} ${await response.text()}`);
  const messages = response.body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream());
  for await (const message of messages) {
    const event = JobEvent.parse(JSON.parse(message.data));
    if (message.id !== String(event.id) || message.event !== event.type)
      throw new Error(`Bad frame: ${message.data}`);
    yield event;
  }
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

export function ofType<T extends JobEvent['type']>(
  events: JobEvent[],
  type: T,
): Extract<JobEvent, { type: T }>[] {
  return events.filter((event): event is Extract<JobEvent, { type: T }> => event.type === type);
}

/** Calls the API as an orchestrator would, and holds every job and event to its schema. */
export class Client {
  constructor(
    readonly url: string,
    readonly secret: string,
  ) {}

  as(secret: string): Client {
    return new Client(this.url, secret);
  }

  fetch(
    path: string,
    init: Omit<RequestInit, 'headers'> & { headers?: Record<string, string> } = {},
  ): Promise<Response> {
    return fetch(this.url + path, {
      ...init,
      headers: { Authorization: `Bearer ${this.secret}`, ...init.headers },
    });
  }

  async send(
    method: string,
    path: string,
    body?: unknown,
    headers?: Record<string, string>,
  ): Promise<Answer> {
    const isRaw = typeof body === 'string' || ArrayBuffer.isView(body);
    const sent = isRaw
      ? Buffer.from(
          typeof body === 'string'
            ? body
            : new Uint8Array(body.buffer, body.byteOffset, body.byteLength),
        )
      : JSON.stringify(body);
    const response = await this.fetch(path, { method, headers, body: sent });
    const text = await response.text();
    return { status: response.status, headers: response.headers, text, body: parseJson(text) };
  }

  get(path: string, headers?: Record<string, string>): Promise<Answer> {
    return this.send('GET', path, undefined, headers);
  }

  post(path: string, body?: unknown, headers?: Record<string, string>): Promise<Answer> {
    return this.send('POST', path, body, headers);
  }

  submit(request: object): Promise<Job> {
    return asJob(this.post('/v1/jobs', request));
  }

  /** Submits a job and waits until it has ended or needs the caller. */
  run(request: object): Promise<Job> {
    return asJob(this.post('/v1/jobs?wait=80', request));
  }

  job(id: string, query = ''): Promise<Job> {
    return asJob(this.get(`/v1/jobs/${id}${query}`));
  }

  ended(id: string): Promise<Job> {
    return until(async () => {
      const job = await this.job(id, '?wait=5&until=ended');
      return hasEnded(job.status) ? job : undefined;
    }, 80);
  }

  cancel(id: string): Promise<Job> {
    return asJob(this.post(`/v1/jobs/${id}/cancel`));
  }

  answer(job: Job, index: number, decision: string, reason?: string): Promise<Answer> {
    return this.post(`/v1/jobs/${job.id}/actions/${job.actions[index]?.id}`, { decision, reason });
  }

  async events(id: string, headers?: Record<string, string>): Promise<JobEvent[]> {
    return collect(readEventStream(await this.fetch(`/v1/jobs/${id}/events`, { headers })));
  }

  /** Follows a job until an event of this type. */
  async sees(id: string, type: JobEvent['type']): Promise<JobEvent> {
    for await (const event of readEventStream(await this.fetch(`/v1/jobs/${id}/events`))) {
      if (event.type === type) return event;
    }
    throw new Error(`${id} ended without ${type}.`);
  }

  async file(session: string, path: string): Promise<string | undefined> {
    const { status, text } = await this.get(`/v1/sessions/${session}/files/${path}`);
    return status === 200 ? text : undefined;
  }
}

async function asJob(answer: Promise<Answer>): Promise<Job> {
  const { status, text, body } = await answer;
  if (status > 202) throw new Error(`${status}: ${text}`);
  return Job.parse(body);
}
