import { Inject, Injectable } from '@nestjs/common';
import { PassportStrategy } from '@nestjs/passport';
import type { Request } from 'express';
import { Strategy } from 'passport-http-bearer';
import { type ApiKey, digestOf } from '#config';
import { KEYS } from '../context.js';

@Injectable()
export class KeyStrategy extends PassportStrategy(Strategy) {
  private readonly byDigest: Map<string, ApiKey>;

  constructor(@Inject(KEYS) keys: ApiKey[]) {
    super();
    this.byDigest = new Map(keys.flatMap((key) => key.digests.map((digest) => [digest, key])));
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
    return this.byDigest.get(digestOf(secret)) ?? false;
  }
}
