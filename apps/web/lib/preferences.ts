import { effect } from '@preact/signals';
import { z } from 'zod';
import { storedSignal } from './stored.js';

export const Theme = z.enum(['system', 'light', 'dark']);
export const theme = storedSignal('theme', Theme, 'system');

export const Language = z.enum(['en', 'fr']);
export const language = storedSignal('language', Language, findBrowserLanguage());

function findBrowserLanguage(): z.infer<typeof Language> {
  const known = navigator.languages.map((tag) => Language.safeParse(tag.slice(0, 2)).data);
  return known.find(Boolean) ?? 'en';
}

/** The locale for `Intl`: the browser's own variant of the chosen language, such as `en-GB`. */
export function locale(): string {
  return navigator.languages.find((tag) => tag.startsWith(language.value)) ?? language.value;
}

export function applyPreferences(): void {
  effect(() => {
    document.documentElement.dataset.theme = theme.value;
    document.documentElement.lang = language.value;
  });
}
