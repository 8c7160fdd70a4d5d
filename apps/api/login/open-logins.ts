import { finished } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import type { Response } from 'express';
import { type Halves, Logins } from './logins.js';

const RECHECK_MS = 1000;

/** Cuts the streams, waits and transfers of a login that has ended, in whichever process that was. */
@Injectable()
export class OpenLogins {
  /** By proof, so that a login is looked up once however many requests it has open. */
  private readonly responses = new Map<string, Set<Response>>();

  constructor(private readonly logins: Logins) {}

  add(response: Response, login: Halves): void {
    const known = this.responses.get(login.proof);
    const open = (known ?? new Set<Response>()).add(response);
    finished(response, () => open.delete(response));
    if (!known) void this.watch(login, open);
  }

  private async watch(login: Halves, open: Set<Response>): Promise<void> {
    this.responses.set(login.proof, open);
    while (open.size > 0) {
      // A short request may finish, as the one that signs out must.
      const earlier = [...open];
      await sleep(RECHECK_MS, undefined, { ref: false });
      if (!earlier.some((response) => open.has(response))) continue;
      // An outage of Redis is no reason to cut a stream.
      if (await this.logins.find(login).catch(() => true)) continue;
      for (const response of earlier) if (open.has(response)) response.destroy();
    }
    this.responses.delete(login.proof);
  }
}
