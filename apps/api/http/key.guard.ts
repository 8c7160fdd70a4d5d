import type { IncomingHttpHeaders } from 'node:http';
import { type ExecutionContext, Injectable } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { AuthGuard, PassportStrategy } from '@nestjs/passport';
import type { Request, Response } from 'express';
import { Strategy } from 'passport-http-bearer';
import type { ApiKey } from '#config';
import { Refusal } from '#protocol';
import { Backend } from '../backend.js';
import { readLogin } from '../login/cookie.js';
import { type Halves, Logins } from '../login/logins.js';
import { OpenLogins } from '../login/open-logins.js';
import { OpenRequests } from './open-requests.js';

/** Passport calls the key that a request came with its user. */
export type KeyedRequest = Request & { user: ApiKey };

/**
 * Eases the guard on a route. `open` needs no key, `token` takes its job's events token in place of
 * one, and `unmetered` is not held up by the key's rate limit.
 */
export const Access = Reflector.createDecorator<'open' | 'token' | 'unmetered'>();

@Injectable()
export class KeyGuard extends AuthGuard('bearer') {
  constructor(
    private readonly reflector: Reflector,
    private readonly backend: Backend,
    private readonly logins: Logins,
    private readonly openLogins: OpenLogins,
    private readonly openRequests: OpenRequests,
  ) {
    super();
  }

  override async canActivate(context: ExecutionContext): Promise<boolean> {
    const access = this.reflector.get(Access, context.getHandler());
    if (access === 'open') return true;
    const request = context.switchToHttp().getRequest<KeyedRequest>();
    const response = context.switchToHttp().getResponse<Response>();
    const { token } = request.query;
    const login = readLogin(request.headers, this.backend.publicUrl);
    if (access === 'token' && typeof token === 'string') {
      request.user = await this.backend.requireTokenHolder(String(request.params.id), token);
    } else if (login) request.user = await this.requireLogin(login, response);
    else await super.canActivate(context);
    this.openRequests.add(response, request.user);
    if (access !== 'unmetered') await this.backend.countRequest(request.user);
    return true;
  }

  private async requireLogin(login: Halves, response: Response): Promise<ApiKey> {
    const key = await this.logins.find(login);
    if (!key) throw new Refusal('unauthorized', 'This login has ended. Sign in again.');
    this.openLogins.add(response, login);
    return key;
  }

  override handleRequest<Key>(error: Error | null, key: Key | false): Key {
    if (error) throw error;
    if (key !== false) return key;
    const advice =
      'The key is missing, unknown or revoked. Send one as "Authorization: Bearer …" or "X-API-Key".';
    throw new Refusal('unauthorized', advice);
  }
}

@Injectable()
export class KeyStrategy extends PassportStrategy(Strategy) {
  constructor(private readonly backend: Backend) {
    super();
  }

  /** Also takes `X-API-Key`, and hides the query: a secret in a URL ends up in access logs. */
  override authenticate(request: Request): void {
    const secret = readSecret(request.headers);
    const authorization = secret && `Bearer ${secret}`;
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the strategy reads nothing else
    super.authenticate({ headers: { authorization } } as Request);
  }

  async validate(secret: string): Promise<ApiKey | false> {
    return (await this.backend.keyring.findBySecret(secret)) ?? false;
  }
}

export function readSecret(headers: IncomingHttpHeaders): string | undefined {
  return (
    headers['x-api-key']?.toString() || /^bearer +(.+)$/i.exec(headers.authorization ?? '')?.[1]
  );
}
