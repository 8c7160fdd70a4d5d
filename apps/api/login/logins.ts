import { randomBytes } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { type ApiKey, hashSecret } from '#config';
import { type Login, type LoginLink, type LoginRequest, Refusal } from '#protocol';
import { namePassSource, type Pass, type PassId } from '#service';
import { Backend } from '../backend.js';

export const TERMS = {
  login: { seconds: 30 * 86_400, limit: 100 },
  // A link gets printed, and what is printed gets kept.
  link: { seconds: 600, limit: 100 },
};

/** One secret of a key. A key has several while one replaces another. */
interface Holder {
  key: ApiKey;
  digest: string;
}

/** The two halves of a login. A browser sends the cookies of every errand on the host. */
export interface Halves {
  proof: string;
  cookies: string[];
}

/**
 * Logins, and links that give one. Each is stored with a seal: a digest of its own secret and of the
 * key's secret that it came from. So it is void as soon as that secret is.
 */
@Injectable()
export class Logins {
  constructor(private readonly backend: Backend) {}

  async start({ key: secret, token }: LoginRequest): Promise<Login & { cookie: string }> {
    const holder = await (token === undefined ? this.requireKey(secret) : this.redeem(token));
    await this.backend.countRequest(holder.key);
    const [proof, cookie] = [randomSecret(), randomSecret()];
    return { proof, cookie, expires_at: await this.save('login', proof, cookie, holder) };
  }

  async find({ proof, cookies }: Halves): Promise<ApiKey | undefined> {
    const pass = await this.backend.passes.find(identify('login', proof));
    return (await this.findHolder(pass, cookies))?.key;
  }

  async end(proof: string): Promise<void> {
    await this.backend.passes.take(identify('login', proof));
  }

  /** `baseUrl` is where the browser finds the console. The token is in the part that it never sends. */
  async issueLink(baseUrl: string, holder: Holder): Promise<LoginLink> {
    const token = randomSecret();
    const expires_at = await this.save('link', token, token, holder);
    return { url: `${baseUrl}/#/login?token=${token}`, token, expires_at };
  }

  async requireKey(secret = ''): Promise<Holder> {
    const key = await this.backend.keyring.findBySecret(secret);
    if (key) return { key, digest: hashSecret(secret) };
    throw new Refusal('unauthorized', 'The key is missing, unknown or revoked.', 'key');
  }

  private async redeem(token: string): Promise<Holder> {
    const pass = await this.backend.passes.take(identify('link', token));
    const holder = await this.findHolder(pass, [token]);
    if (holder) return holder;
    throw new Refusal('unauthorized', 'This link has been used, or has expired.', 'token');
  }

  /** Gives the time at which the pass expires. */
  private async save(
    kind: PassId['kind'],
    name: string,
    secret: string,
    { key, digest }: Holder,
  ): Promise<string> {
    const pass = {
      key: key.name,
      seal: seal(secret, digest),
      source: namePassSource(key.name, digest),
    };
    await this.backend.passes.save(identify(kind, name), pass, TERMS[kind]);
    return new Date(Date.now() + TERMS[kind].seconds * 1000).toISOString();
  }

  private async findHolder(pass: Pass | undefined, secrets: string[]): Promise<Holder | undefined> {
    const key = pass && (await this.backend.keyring.find(pass.key));
    const digest = key?.digests.find((one) =>
      secrets.some((secret) => seal(secret, one) === pass?.seal),
    );
    return key && digest ? { key, digest } : undefined;
  }
}

function randomSecret(): string {
  return randomBytes(24).toString('hex');
}

function identify(kind: PassId['kind'], name: string): PassId {
  return { kind, digest: hashSecret(name) };
}

function seal(secret: string, keyDigest: string): string {
  return hashSecret(`${secret} ${keyDigest}`);
}
