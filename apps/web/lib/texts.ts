import { language } from './preferences.js';

/**
 * An area's texts, in the chosen language. A component that reads one is drawn again when the
 * language changes, so read them while drawing, and not at the top of a module.
 */
export function defineTexts<T extends object>(texts: { en: T; fr: NoInfer<T> }): T {
  return new Proxy(texts.en, {
    get: (_, name): unknown => Reflect.get(texts[language.value], name),
  });
}
