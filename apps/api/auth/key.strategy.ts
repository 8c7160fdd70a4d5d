import { Inject, Injectable } from '@nestjs/common';
import { PassportStrategy } from '@nestjs/passport';
import type { Request } from 'express';
import { Strategy } from 'passport-http-bearer';
import { type ApiKey, digestOf } from '#config';
import { KEYS, type Keys } from '../context.js';

@Injectable()
export class KeyStrategy extends PassportStrategy(Strategy) {
  constructor(@Inject(KEYS) private readonly keys: Keys) {
    super();
  }

  /** Also takes `X-API-Key`, and hides the query: a secret in a URL ends up in access logs. */
  override authenticate(request: Request): void {
    const secret = request.header('x-api-key');
    const authorization = secret
      ? `Bearer ${secret}`
      : request.header('authorization')?.replace(/ +/, ' ');
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the strategy reads nothing else
    super.authenticate({ headers: { authorization } } as Request);
  }

  /** Looking up a digest tells nothing of a secret by its timing. */
  validate(secret: string): ApiKey | false {
    const digest = digestOf(secret);
    return this.keys().find(({ digests }) => digests.includes(digest)) ?? false;
  }
}
