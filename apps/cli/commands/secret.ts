import { createInterface } from 'node:readline/promises';
import { Writable } from 'node:stream';
import { decodeText } from '#base/disk';
import { ConfigError, locateVault, writeSecret } from '#config';
import { type Flags, localSourcesOf, prepareDataFolder, sourcesOf } from '../settings.js';
import { note } from '../terminal/output.js';

const MAX_BYTES = 64 * 1024;

/** The value is never an argument, which every user of the machine could see. */
export async function setSecret(flags: Flags, name: string, isLocal: boolean): Promise<number> {
  const vault = locateVault(isLocal ? localSourcesOf(flags) : sourcesOf(flags));
  if (vault.password === undefined) {
    throw new ConfigError('Set ERRAND_SECRET_PASSWORD to the password that protects the secrets.');
  }
  const value = (await (process.stdin.isTTY ? askUnseen() : readInput())).trim();
  if (value === '') throw new ConfigError('The secret is empty. Type it, or pipe it in.');
  prepareDataFolder(vault.dataFolder);
  await writeSecret(vault, name, value);
  note(`Stored. Write \${secret:${name}} for it in the config file.`);
  return 0;
}

async function askUnseen(): Promise<string> {
  const nowhere = new Writable({ write: (_chunk, _encoding, done) => done() });
  const terminal = createInterface({ input: process.stdin, output: nowhere, terminal: true });
  process.stderr.write('Secret: ');
  try {
    return await terminal.question('');
  } finally {
    terminal.close();
    note('');
  }
}

async function readInput(): Promise<string> {
  let bytes = Buffer.alloc(0);
  const chunks: AsyncIterable<Buffer> = process.stdin;
  for await (const chunk of chunks) {
    bytes = Buffer.concat([bytes, chunk]);
    if (bytes.length > MAX_BYTES) throw new ConfigError('A secret is at most 64 KB.');
  }
  return decodeText(bytes);
}
