// Real Chromium, and tabs that note everything that the console must never do.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  type Browser,
  type BrowserContext,
  type BrowserContextOptions,
  chromium,
  type Locator,
  type Page,
} from 'playwright-core';
import { findProgram } from '#sandbox';
import { installPrograms } from '../../apps/cli/install/packages.js';
import { onCleanup, PROJECT, until } from './basics.js';

/** It needs no GTK, and starts in a fraction of the whole browser's time. */
const HEADLESS_SHELL = 'chromium-headless-shell';

const FLAGS = [
  '--disable-background-networking',
  '--disable-gpu',
  // No name but localhost resolves, so a page that asks for another host reaches nothing.
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1',
  // Both spare the messages between processes.
  '--enable-features=NetworkServiceInProcess2',
  '--in-process-gpu',
  // A page is closed before optimised code or an early garbage collection has paid for itself.
  '--js-flags=--no-maglev --no-turbofan --min-semi-space-size=32',
  '--no-proxy-server',
  '--use-fake-device-for-media-stream',
  '--use-fake-ui-for-media-stream',
];

/** As long as `until` waits, since other test files share the machine. */
const WAIT_MS = 40_000;
const DESKTOP = { width: 1280, height: 800 };
const PHONE = { width: 375, height: 740 };

/** Chromium logs a refusal by the API as an error, though the page expects it. */
const REFUSAL = /^Failed to load resource: .* status of 4\d\d .*\/(v1|api)\//;

const REPORT_VIOLATIONS = `addEventListener('securitypolicyviolation', (event) =>
  console.error('CSP violation:', event.violatedDirective, event.blockedURI))`;

const AXE = readFileSync(join(PROJECT, 'node_modules/axe-core/axe.min.js'), 'utf8');

// Without `preload: false`, axe would fetch the style sheets itself.
const RUN_AXE = `axe.run({ preload: false, resultTypes: ['violations'] }).then(({ violations }) =>
  violations.flatMap(({ id, nodes }) =>
    nodes.map(({ html, failureSummary }) => id + ': ' + html + '\\n' + failureSummary)))`;

const SCROLLS_SIDEWAYS = 'document.documentElement.scrollWidth > innerWidth';

/** Installs Chromium only now, so that other test files run in the meantime. */
export async function launchBrowser(): Promise<Browser> {
  if (!findChromium()) await installPrograms([HEADLESS_SHELL]);
  const browser = await chromium.launch({ executablePath: findChromium(), args: FLAGS });
  onCleanup(() => browser.close());
  return browser;
}

function findChromium(): string | undefined {
  return process.env.ERRAND_TEST_CHROMIUM ?? findProgram(HEADLESS_SHELL) ?? findProgram('chromium');
}

/** By its whole name, so that `Cancel` is not `Cancelled`. */
export function button(within: Page | Locator, name: string): Locator {
  return within.getByRole('button', { name, exact: true });
}

/** One person's browser profile, with its own cookies and storage, on one errand. */
export class Visitor {
  private readonly noted: string[] = [];
  private readonly expected = [REFUSAL];

  private constructor(
    readonly context: BrowserContext,
    readonly page: Page,
    readonly url: string,
  ) {
    const { origin } = new URL(url);
    context.on('weberror', (failure) => this.noted.push(`Uncaught: ${failure.error().stack}`));
    context.on('console', (message) => {
      if (message.type() !== 'error') return;
      this.noted.push(`${message.text()} ${message.location().url}`);
    });
    context.on('request', (request) => {
      const target = new URL(request.url());
      if (target.protocol === 'data:' || target.origin === origin) return;
      this.noted.push(`A request to another origin: ${target.href}`);
    });
  }

  static async open(
    browser: Browser,
    url: string,
    options: BrowserContextOptions = {},
  ): Promise<Visitor> {
    const context = await browser.newContext({
      viewport: DESKTOP,
      locale: 'en-US',
      timezoneId: 'UTC',
      reducedMotion: 'reduce',
      permissions: ['clipboard-read', 'clipboard-write', 'microphone'],
      ...options,
    });
    context.setDefaultTimeout(WAIT_MS);
    await context.addInitScript(REPORT_VIOLATIONS);
    return new Visitor(context, await context.newPage(), url);
  }

  /** Errors in the console, violations of the CSP, requests to other origins, and axe's findings. */
  get faults(): string[] {
    return this.noted.filter((fault) => !this.expected.some((pattern) => pattern.test(fault)));
  }

  /** For a story that causes a fault on purpose, such as a cut connection. */
  expectFault(pattern: RegExp): void {
    this.expected.push(pattern);
  }

  /** Goes to a route such as `/jobs?status=failed`. A page that is open is not loaded again. */
  async go(route: string, page = this.page): Promise<void> {
    await page.goto(`${this.url}/#${route}`);
  }

  /** Types the secret into the sign-in screen, which is showing. */
  async signIn(secret: string): Promise<void> {
    const field = this.page.locator('input[type=password]');
    await field.fill(secret);
    await field.press('Enter');
    await field.waitFor({ state: 'detached' });
  }

  /** Gives what a button copies. That takes a moment, and all profiles share one clipboard. */
  async copyWith(control: Locator): Promise<string> {
    await this.page.evaluate("navigator.clipboard.writeText('')");
    await control.click();
    return until(() => this.page.evaluate<string>('navigator.clipboard.readText()'));
  }

  /**
   * Runs axe on the screen as it stands. With `ERRAND_TEST_SHOTS` set to a folder, it does that in
   * both themes and both widths, and saves a picture of each.
   */
  async audit(screen: string, page = this.page): Promise<void> {
    const folder = process.env.ERRAND_TEST_SHOTS;
    if (!folder) return this.runAxe(screen, page);

    const before = page.viewportSize() ?? DESKTOP;
    for (const [width, size] of Object.entries({ phone: PHONE, desktop: DESKTOP })) {
      await page.setViewportSize(size);
      for (const colorScheme of ['dark', 'light'] as const) {
        const name = `${screen}-${width}-${colorScheme}`;
        await page.emulateMedia({ colorScheme });
        await page.screenshot({ path: join(folder, `${name}.png`), animations: 'disabled' });
        await this.runAxe(name, page);
      }
    }
    await page.setViewportSize(before);
  }

  private async runAxe(screen: string, page: Page): Promise<void> {
    if (!(await page.evaluate<boolean>("'axe' in window"))) await page.evaluate(AXE);
    const findings = await page.evaluate<string[]>(RUN_AXE);
    if (await page.evaluate<boolean>(SCROLLS_SIDEWAYS)) findings.push('It scrolls sideways.');
    this.noted.push(...findings.map((finding) => `On ${screen}: ${finding}`));
  }
}
