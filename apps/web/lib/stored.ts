import { type Signal, signal } from '@preact/signals';
import type { z } from 'zod';
import { parseJson } from '#base';

/**
 * A signal that is kept in the browser, and shared by its tabs. Two errands behind one proxy have
 * the same storage, so the name includes the page's path.
 */
export function storedSignal<T>(name: string, schema: z.ZodType<T>, initial: T): Signal<T> {
  const key = `errand:${location.pathname}:${name}`;
  const read = (): T =>
    schema.safeParse(parseJson(localStorage.getItem(key) ?? '')).data ?? initial;
  const stored = signal(read());
  let saved = stored.peek();
  stored.subscribe((value) => {
    if (value === saved) return;
    saved = value;
    localStorage.setItem(key, JSON.stringify(value));
  });
  addEventListener('storage', (event) => {
    if (event.key !== key && event.key !== null) return;
    saved = read();
    stored.value = saved;
  });
  return stored;
}
