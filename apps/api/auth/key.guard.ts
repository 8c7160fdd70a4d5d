import { type ExecutionContext, Inject, Injectable } from '@nestjs/common';
import { type ReflectableDecorator, Reflector } from '@nestjs/core';
import { AuthGuard } from '@nestjs/passport';
import type { Request } from 'express';
import type { ApiKey } from '#config';
import { Refusal } from '#protocol';
import { countRequest, keyOfToken, type Store } from '#store';
import { KEYS, type Keys, STORE } from '../context.js';

const mark = (): ReflectableDecorator<void, boolean> =>
  Reflector.createDecorator<void, boolean>({ transform: () => true });

/** Marks a route that needs no key. */
export const Open = mark();
/** Marks a route of one job that takes its events token in place of a key. */
export const TakesToken = mark();
/** Marks a route that a rate limit must not keep anyone from. */
export const Unmetered = mark();

@Injectable()
export class KeyGuard extends AuthGuard('bearer') {
  constructor(
    private readonly reflector: Reflector,
    @Inject(STORE) private readonly store: Store,
    @Inject(KEYS) private readonly keys: Keys,
  ) {
    super();
  }

  override async canActivate(context: ExecutionContext): Promise<boolean> {
    const route = context.getHandler();
    if (this.reflector.get(Open, route)) return true;
    const request = context.switchToHttp().getRequest<Request & { user: ApiKey }>();
    const { token } = request.query;
    if (typeof token === 'string' && this.reflector.get(TakesToken, route)) {
      request.user = await this.holderOf(String(request.params.id), token);
    } else await super.canActivate(context);
    if (!this.reflector.get(Unmetered, route)) await countRequest(this.store, request.user);
    return true;
  }

  private async holderOf(job: string, token: string): Promise<ApiKey> {
    const name = await keyOfToken(this.store, job, token);
    const key = this.keys().find((candidate) => candidate.name === name);
    if (!key)
      throw new Refusal('unauthorized', 'This token has expired, or is not for this job.', 'token');
    return { ...key, admin: false };
  }

  override handleRequest<Key>(error: Error | null, key: Key | false): Key {
    if (error) throw error;
    if (key === false) {
      throw new Refusal(
        'unauthorized',
        'Send a valid key as "Authorization: Bearer …" or "X-API-Key".',
      );
    }
    return key;
  }
}
