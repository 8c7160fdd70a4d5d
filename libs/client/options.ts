import { errorMessage } from '#base';
import { ErrandError } from '#protocol';

export interface ClientOptions {
  /** Default: `ERRAND_URL`, else `http://127.0.0.1:5050`. */
  url?: string;
  /** Default: `ERRAND_API_KEY`, or the content of the file `ERRAND_API_KEY_FILE`. Null sends none. */
  key?: string | null;
  /** Sends the requests in place of the global `fetch`. The console signs them with its login here. */
  fetch?: (url: URL, init: RequestInit) => Promise<Response>;
  /** The name of another key, whose things the client works on, or `*` for every key. */
  forKey?: string;
  /** For how long a request or a broken stream is tried again. Default: 120. */
  retrySeconds?: number;
  /** For how long the server may be silent before a try counts as failed. Default: 60. */
  timeoutSeconds?: number;
  /** Gives an integer that a `number` would round as an object that keeps its digits. */
  exactIntegers?: boolean;
  /** Called before each pause between two tries. */
  onRetry?: (error: ErrandError, pauseSeconds: number) => void;
}

export type Settings = Required<Omit<ClientOptions, 'forKey'>> & Pick<ClientOptions, 'forKey'>;

const DEFAULT_URL = 'http://127.0.0.1:5050';
const MAX_SECONDS = 7 * 86_400;

export function readSettings(options: ClientOptions): Settings {
  return {
    url: checkUrl(options.url ?? variable('ERRAND_URL') ?? DEFAULT_URL),
    key:
      options.key === null
        ? null
        : checkHeader('The API key', (options.key ?? keyFromVariables()).trim()),
    fetch: options.fetch ?? ((url, init) => fetch(url, init)),
    forKey: options.forKey === undefined ? undefined : checkKeyName(options.forKey),
    retrySeconds: checkSeconds('retrySeconds', options.retrySeconds ?? 120),
    timeoutSeconds: checkSeconds('timeoutSeconds', options.timeoutSeconds ?? 60),
    exactIntegers: options.exactIntegers ?? false,
    onRetry: options.onRetry ?? (() => undefined),
  };
}

export function invalidOption(message: string): ErrandError {
  return new ErrandError('invalid_option', message);
}

export function checkSeconds(name: string, seconds: number): number {
  if (seconds >= 0 && seconds <= MAX_SECONDS) return seconds;
  throw invalidOption(`${name} must be from 0 to ${MAX_SECONDS}.`);
}

/** Fetch would refuse anything else, with a message that repeats the value. */
export function checkHeader(what: string, value: string): string {
  if (/^[!-~]+(?: +[!-~]+)*$/.test(value)) return value;
  throw invalidOption(`${what} must be one line of printable ASCII.`);
}

/** The name goes into URLs, and so into access logs. */
function checkKeyName(name: string): string {
  if (!/^errand_[\da-f]{48}$/.test(name)) return name;
  throw invalidOption("That is a key's secret. Give the name of the key to act for.");
}

function variable(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

function checkUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.href !== url.origin + url.pathname) {
    throw invalidOption(
      "The server's URL must start with http:// or https://, and have no password or query.",
    );
  }
  return url.href.replace(/(?:\/v1)?\/?$/, '');
}

function keyFromVariables(): string {
  const key = variable('ERRAND_API_KEY');
  const file = variable('ERRAND_API_KEY_FILE');
  if (key && file) throw invalidOption('Set ERRAND_API_KEY or ERRAND_API_KEY_FILE, not both.');
  if (key) return key;
  if (!file) {
    const advice =
      'Set ERRAND_API_KEY, or ERRAND_API_KEY_FILE to a file that holds it, such as .errand/admin.key.';
    throw invalidOption(`There is no API key. ${advice}`);
  }
  const saved = readKeyFile(file).trim();
  if (!saved) throw invalidOption('The file that ERRAND_API_KEY_FILE names is empty.');
  return saved;
}

function readKeyFile(file: string): string {
  try {
    // An import of a module of Node would keep the client out of browsers.
    const { readFileSync } = process.getBuiltinModule('node:fs');
    // A key is ASCII, so UTF-8 and UTF-16 differ only in the byte order mark and the zeros.
    return readFileSync(file, 'latin1')
      .replace(/^(?:\xEF\xBB\xBF|\xFF\xFE|\xFE\xFF)/, '')
      .replaceAll('\0', '');
  } catch (error) {
    throw invalidOption(`ERRAND_API_KEY_FILE cannot be read: ${errorMessage(error)}`);
  }
}
