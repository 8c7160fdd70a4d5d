import { createRequire } from 'node:module';

const manifest: unknown = createRequire(import.meta.url)('#package.json');

export const version = String(
  manifest instanceof Object && 'version' in manifest ? manifest.version : 'unknown',
);
