import type { ClientFlags } from '../program.js';
import { note, print, printJson } from '../terminal/output.js';
import { withService } from './with-service.js';

export function printLoginLink(flags: ClientFlags): Promise<void> {
  return withService(flags, async (service) => {
    const link = await service.loginLink();
    if (flags.json) return printJson(link);
    note('This link opens the console with your key. It works once, within 10 minutes.');
    print(link.url);
  });
}
