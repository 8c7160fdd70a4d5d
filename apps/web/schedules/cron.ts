import cronstrue from 'cronstrue';
// oxlint-disable-next-line import/no-unassigned-import -- a language registers itself
import 'cronstrue/locales/fr.js';
import { language } from '../lib/preferences.js';

/** A cron expression in words. Whether errand takes it is for the server to say. */
export function describeCron(cron: string): string | undefined {
  try {
    return cronstrue.toString(cron, { locale: language.value, use24HourTimeFormat: true });
  } catch {
    return undefined;
  }
}
