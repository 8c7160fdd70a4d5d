import {
  type Abortable,
  type CreateOptions,
  Job,
  type ListOptions,
  type NewSchedule,
  Schedule,
  type ScheduleChanges,
} from '#protocol';
import { type Http, creationHeaders, segment } from './http.js';

const SCHEDULES = '/v1/schedules';

const schedulePath = (name: string): string => `${SCHEDULES}/${segment('The schedule name', name)}`;

export class Schedules {
  constructor(private readonly http: Http) {}

  /** Makes one schedule, however often the request has to be sent. */
  async create(json: NewSchedule, options: CreateOptions = {}): Promise<Schedule> {
    const call = { path: SCHEDULES, json, headers: creationHeaders(options) };
    return this.http.json(Schedule, { ...call, method: 'POST', signal: options.signal });
  }

  async get(name: string, { signal }: Abortable = {}): Promise<Schedule> {
    return this.http.json(Schedule, { path: schedulePath(name), signal });
  }

  /** By name. */
  list(options: ListOptions = {}): AsyncGenerator<Schedule, void> {
    return this.http.list(Schedule, SCHEDULES, options);
  }

  /** Changes only the fields that are given, and of `job` too. */
  async update(name: string, json: ScheduleChanges, { signal }: Abortable = {}): Promise<Schedule> {
    return this.http.json(Schedule, { method: 'PATCH', path: schedulePath(name), json, signal });
  }

  /** Makes its job now and once, however often the request has to be sent. */
  async run(name: string, options: CreateOptions = {}): Promise<Job> {
    const call = { path: `${schedulePath(name)}/run`, headers: creationHeaders(options) };
    return this.http.json(Job, { ...call, method: 'POST', signal: options.signal });
  }

  /** The jobs that it has made go on. */
  async delete(name: string, { signal }: Abortable = {}): Promise<void> {
    await this.http.bytes({ method: 'DELETE', path: schedulePath(name), once: true, signal });
  }
}
