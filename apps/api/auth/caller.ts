import { createParamDecorator, type ExecutionContext } from '@nestjs/common';
import { z } from 'zod';
import type { ApiKey } from '#config';
import { KeyName, Refusal } from '#protocol';

/** The key that the request came with. */
export const Caller = createParamDecorator(
  (_: unknown, context: ExecutionContext): ApiKey =>
    context.switchToHttp().getRequest<{ user: ApiKey }>().user,
);

/** The query of every route that only reads. */
export const ReadQuery = z.strictObject({
  key: KeyName.optional().describe("For admin keys: read this key's things"),
});
export type ReadQuery = z.infer<typeof ReadQuery>;

/** The name of the key whose things a request reads. */
export function keyToRead(caller: ApiKey, { key = caller.name }: ReadQuery): string {
  if (key === caller.name || caller.admin) return key;
  throw new Refusal('forbidden', "Only an admin key can read another key's things.", 'key');
}
