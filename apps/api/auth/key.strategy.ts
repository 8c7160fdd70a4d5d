import { Injectable } from '@nestjs/common';
import { PassportStrategy } from '@nestjs/passport';
import type { Request } from 'express';
import { Strategy } from 'passport-http-bearer';
import type { ApiKey } from '#config';
import { Service } from '#service';

@Injectable()
export class KeyStrategy extends PassportStrategy(Strategy) {
  constructor(private readonly service: Service) {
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

  validate(secret: string): ApiKey | false {
    return this.service.findKey(secret) ?? false;
  }
}
