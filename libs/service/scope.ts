import type { ApiKey, LiveConfig } from '#config';
import {
  EVERY_KEY,
  type Job,
  type JobConditions,
  type List,
  type PageRequest,
  parseTraceparent,
  Refusal,
} from '#protocol';
import { findJob, getJob, type JobSnapshot, listJobs, type Store } from '#store';
import { isUnderAgents, listApprovedAgents, listJobsUnder, requireApprover } from './approvers.js';
import type { Keyring } from './keyring.js';

/**
 * Who makes a call, and whose things it is about. Every method of the service gets the owner from
 * here, by saying what it is going to do, so the rights of one key over another are in one place.
 */
export class Scope {
  constructor(
    private readonly options: { store: Store; config: LiveConfig; keyring: Keyring },
    /** The key that acts. Its name is the `by` of whatever is recorded. */
    readonly by: ApiKey,
    /** The name of a key, which need not exist any more, or `EVERY_KEY`. */
    private readonly owner: string,
    /** The header of the HTTP request. */
    private readonly traceparent?: string,
  ) {}

  /** The span that a new job belongs under. One that the call itself names wins over the header. */
  findParentSpan(named: string | undefined): string | undefined {
    return parseTraceparent(named) ?? parseTraceparent(this.traceparent);
  }

  /** The key whose things are listed. It may be `EVERY_KEY`. */
  toList(): string {
    if (this.mayRead()) return this.owner;
    throw mayNotRead();
  }

  /** The one key whose things are read. */
  toRead(): string {
    return requireOneKey(this.toList());
  }

  /** The one key whose things are changed or deleted. */
  toChange(): string {
    return requireOneKey(this.requireManagerOfOthers());
  }

  /** The key that new work belongs to, and whose limits it meets. For work that follows a job, pass that. */
  async toCreate(follows?: { key: string }): Promise<ApiKey> {
    const owner = this.requireManagerOfOthers();
    return this.findKey(follows?.key ?? requireOneKey(owner));
  }

  /** The key whose settings are read, such as its list of agents. */
  async toDescribe(): Promise<ApiKey> {
    return this.findKey(this.toRead());
  }

  /** Another key's job is not found. With `EVERY_KEY`, the job's `key` says whose it is. */
  async jobToRead(id: string): Promise<JobSnapshot> {
    if (this.mayRead()) return getJob(this.options.store, this.owner, id);
    return this.jobToApprove(id, mayNotRead());
  }

  /** An approver gets only the jobs whose approvals it may be asked for. */
  async jobsToRead(filter: JobConditions & PageRequest): Promise<List<Job>> {
    const { store, config } = this.options;
    if (this.mayRead()) return listJobs(store, this.owner, filter);
    const agents = listApprovedAgents(config, this.by.name);
    if (agents.length === 0) throw mayNotRead();
    return listJobsUnder(store, this.owner, agents, filter);
  }

  async jobToChange(id: string): Promise<JobSnapshot> {
    return getJob(this.options.store, this.requireManagerOfOthers(), id);
  }

  /** If an agent has approvers, they answer its approvals and nobody else does, not even a manager. */
  async jobToAnswer(id: string, actionId: string): Promise<JobSnapshot> {
    const snapshot = await (this.mayChange()
      ? this.jobToChange(id)
      : this.jobToApprove(id, mayNotChange()));
    const action = snapshot.job.actions.find((open) => open.id === actionId);
    if (action?.type === 'approval') await requireApprover(this.options, snapshot, this.by.name);
    else if (action) this.requireManagerOfOthers();
    return snapshot;
  }

  requireAdmin(): void {
    if (!this.by.admin) throw new Refusal('forbidden', 'Only an admin key can do this.');
  }

  requireManager(): void {
    if (!this.by.manage) throw new Refusal('forbidden', 'Only a key with `manage` can do this.');
  }

  private requireManagerOfOthers(): string {
    if (this.mayChange()) return this.owner;
    throw mayNotChange();
  }

  private mayRead(): boolean {
    return this.owner === this.by.name || this.by.admin;
  }

  private mayChange(): boolean {
    return this.owner === this.by.name || this.by.manage;
  }

  /** A job that does not exist gets the same refusal as one that is not this key's to approve. */
  private async jobToApprove(id: string, refusal: Refusal): Promise<JobSnapshot> {
    const { store, config } = this.options;
    const agents = listApprovedAgents(config, this.by.name);
    const found = agents.length > 0 && (await findJob(store, this.owner, id));
    if (found && (await isUnderAgents(store, found.job, agents))) return found;
    throw refusal;
  }

  private async findKey(name: string): Promise<ApiKey> {
    const key = name === this.by.name ? this.by : await this.options.keyring.find(name);
    if (key) return key;
    throw new Refusal('not_found', `There is no key ${name}, or it has been revoked.`, 'key');
  }
}

function mayNotRead(): Refusal {
  return new Refusal('forbidden', "Only an admin key can read another key's things.", 'key');
}

function mayNotChange(): Refusal {
  return new Refusal('forbidden', 'Only a key with `manage` can act for another key.', 'key');
}

function requireOneKey(owner: string): string {
  if (owner !== EVERY_KEY) return owner;
  const message = "key: must name one key here. * is for lists, usage, the feed and a job's id";
  throw new Refusal('invalid_request', message, 'key');
}
