// What the console's stories share: one browser, and one service with a scripted model.
import type { Browser, BrowserContextOptions } from 'playwright-core';
import { CreatedKey, type KeyRequest } from '#protocol';
import { launchBrowser, Visitor } from './browser.js';
import type { Client } from './client.js';
import type { TestModel } from './model.js';
import { Stack } from './stack.js';

/** Each file in `test/console` exports these as `stories`, by their titles. */
export type Stories = Record<string, (site: Site) => Promise<void>>;

export interface VisitOptions extends BrowserContextOptions {
  /** The key that signs in. By default it is `admin`, and with null nobody does. */
  as?: Client | null;
  /** Another errand than the shared service, such as that of `errand --ui`. */
  url?: string;
}

const CONFIG = {
  allow_hosts: ['127.0.0.1'],
  models: { scripted: { price: { input: 3, output: 15 }, context_tokens: 128_000 } },
};

export class Site {
  readonly model: TestModel;
  private visitors: Visitor[] = [];

  private constructor(
    readonly browser: Browser,
    readonly stack: Stack,
    /** The key `admin`, which is a manager. */
    readonly admin: Client,
  ) {
    this.model = stack.model;
  }

  static async open(): Promise<Site> {
    const stack = await Stack.open({ config: CONFIG, env: { ERRAND_MODEL: 'scripted' } });
    const [browser, { client }] = await Promise.all([launchBrowser(), stack.serve()]);
    return new Site(browser, stack, client);
  }

  /** A key of a story's own, whose lists hold nothing of other stories. */
  async newKey(request: KeyRequest): Promise<Client> {
    const { body } = await this.admin.post('/v1/keys', request);
    return this.admin.as(CreatedKey.parse(body).secret);
  }

  /** Opens a route in a new profile, and signs in. */
  async visit(route: string, options: VisitOptions = {}): Promise<Visitor> {
    const { as = this.admin, url = this.admin.url, ...profile } = options;
    const visitor = await Visitor.open(this.browser, url, profile);
    this.visitors.push(visitor);
    await visitor.go(route);
    if (as) await visitor.signIn(as.secret);
    return visitor;
  }

  /** Closes the profiles that a story opened, and gives the faults that they met. */
  async endStory(): Promise<string[]> {
    const { visitors } = this;
    this.visitors = [];
    const faults = visitors.flatMap((visitor) => visitor.faults);
    await Promise.all(visitors.map(({ context }) => context.close()));
    return faults;
  }
}
