import { createRequire } from 'node:module';
import { z } from 'zod';

export const MANIFEST = z
  .object({ version: z.string(), description: z.string() })
  .parse(createRequire(import.meta.url)('#package.json'));
