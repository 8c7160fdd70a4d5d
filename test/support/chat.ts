import { z } from 'zod';
import { until } from './basics.js';

const ChatEvent = z.strictObject({ id: z.int(), type: z.string(), data: z.unknown() });
type ChatEvent = z.infer<typeof ChatEvent>;

/** Reads a stream of CSAgent's events, and holds it to their framing. */
export class ChatStream {
  readonly events: ChatEvent[] = [];
  readonly closed: Promise<this>;

  constructor(readonly response: Response) {
    this.closed = this.read();
  }

  get types(): string {
    return this.events.map(({ type }) => type).join(' ');
  }

  data(type: string): unknown[] {
    return this.events.filter((event) => event.type === type).map(({ data }) => data);
  }

  async sees(type: string, count = 1): Promise<void> {
    await until(() => this.data(type).length >= count);
  }

  private async read(): Promise<this> {
    const { status, body } = this.response;
    if (status !== 200 || !body) throw new Error(`${status}: ${await this.response.text()}`);
    let rest = '';
    for await (const text of body.pipeThrough(new TextDecoderStream())) {
      const frames = (rest + text).split('\n\n');
      rest = frames.pop() ?? '';
      for (const frame of frames) {
        const isSound =
          frame.startsWith(`data: {"id":${this.events.length + 1},"type":`) &&
          !/[^ -~]/.test(frame);
        if (!isSound) throw new Error(`Bad frame: ${frame}`);
        this.events.push(ChatEvent.parse(JSON.parse(frame.slice('data: '.length))));
      }
    }
    if (rest) throw new Error(`Bad frame: ${rest}`);
    return this;
  }
}

/** Calls `/api/chat` and `/api/confirm` as a script for CSAgent would. */
export class ChatClient {
  constructor(
    readonly url: string,
    private readonly headers: Record<string, string> = {},
    private readonly query: Record<string, string> = {},
  ) {}

  fetch(
    route: string,
    init: RequestInit = {},
    query: Record<string, string> = {},
  ): Promise<Response> {
    const headers = new Headers(init.headers);
    for (const [name, value] of Object.entries(this.headers)) headers.set(name, value);
    const search = new URLSearchParams({ ...this.query, ...query });
    return fetch(`${this.url}/api/${route}?${search.toString()}`, { ...init, headers });
  }

  /** The status and the text of an answer. */
  async send(...request: Parameters<ChatClient['fetch']>): Promise<string> {
    const response = await this.fetch(...request);
    return `${response.status} ${await response.text()}`;
  }

  async start(prompt: string, query: Record<string, string> = {}): Promise<ChatStream> {
    return new ChatStream(await this.fetch('chat', {}, { prompt, ...query }));
  }

  async run(prompt: string, query?: Record<string, string>): Promise<ChatStream> {
    return (await this.start(prompt, query)).closed;
  }

  confirm(body: string): Promise<string> {
    return this.send('confirm', { method: 'POST', body });
  }
}
