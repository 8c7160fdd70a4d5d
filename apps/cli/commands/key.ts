import { ConfigError, digestOf, newSecret } from '#config';
import { KeyName, parseOrThrow } from '#protocol';
import { print } from '../terminal/output.js';

export function createKey(name: string): number {
  parseOrThrow(KeyName, name, ({ message }) => new ConfigError(`A key's name ${message}.`));
  const secret = newSecret();
  print(`# The secret, shown only now: ${secret}
# Add these lines to errand.yaml. To rotate a key, list both secrets for a while.
keys:
  "${name}": { secrets: ["${digestOf(secret)}"] }`);
  return 0;
}
