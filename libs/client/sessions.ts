import {
  type Abortable,
  type ListOptions,
  Session,
  SessionMemory,
  SessionMessage,
  type SessionRequest,
} from '#protocol';
import { type Http, segment } from './http.js';

const SESSIONS = '/v1/sessions';

export function sessionPath(name: string): string {
  return `${SESSIONS}/${segment(name)}`;
}

export class Sessions {
  constructor(private readonly http: Http) {}

  async create(request: SessionRequest = {}, { signal }: Abortable = {}): Promise<Session> {
    // A repeat of a request with a name would be a conflict. Without one, the spare session expires.
    const once = request.name !== undefined;
    return this.http.json(Session, { method: 'POST', path: SESSIONS, json: request, once, signal });
  }

  async get(name: string, { signal }: Abortable = {}): Promise<Session> {
    return this.http.json(Session, { path: sessionPath(name), signal });
  }

  /** Newest first. */
  list(options: ListOptions = {}): AsyncGenerator<Session, void> {
    return this.http.list(Session, SESSIONS, options);
  }

  /** Cancels its jobs and erases all that it stored. */
  async delete(name: string, { signal }: Abortable = {}): Promise<Session> {
    const path = sessionPath(name);
    return this.http.json(Session, { method: 'DELETE', path, once: true, signal });
  }

  /** The whole history, newest first. */
  messages(name: string, options: ListOptions = {}): AsyncGenerator<SessionMessage, void> {
    return this.http.list(SessionMessage, `${sessionPath(name)}/messages`, options);
  }

  async memory(name: string, { signal }: Abortable = {}): Promise<SessionMemory> {
    return this.http.json(SessionMemory, { path: `${sessionPath(name)}/memory`, signal });
  }

  /** Has a new summary made in the background. */
  async distill(name: string, { signal }: Abortable = {}): Promise<void> {
    await this.http.bytes({ method: 'POST', path: `${sessionPath(name)}/memory`, signal });
  }
}
