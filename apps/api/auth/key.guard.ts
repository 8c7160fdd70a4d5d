import { type ExecutionContext, Injectable } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { AuthGuard } from '@nestjs/passport';
import { Refusal } from '#protocol';

/** Marks a route that needs no key. */
export const Open = Reflector.createDecorator<void, boolean>({ transform: () => true });

@Injectable()
export class KeyGuard extends AuthGuard('bearer') {
  constructor(private readonly reflector: Reflector) {
    super();
  }

  override async canActivate(context: ExecutionContext): Promise<boolean> {
    return (
      this.reflector.get(Open, context.getHandler()) || Boolean(await super.canActivate(context))
    );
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
