// Lets an admin narrow a page to one key. The choice is in the address, as `?key=`.
import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import { EVERY_KEY } from '#protocol';
import { me, seesEveryKey, widestOwner } from '../lib/auth.js';
import { route, setQuery } from '../lib/router.js';
import { Select } from '../ui/index.js';
import { t } from './texts.js';

export function chosenKey(): string {
  return (seesEveryKey() && route.value.query.get('key')) || widestOwner();
}

/** Only a manager may list the keys, so this offers those of the rows that the page has shown. */
export function KeySelect({ seen = [] }: { seen?: { key?: string }[] }): VNode | null {
  const names = useRef(new Set([me().name])).current;
  if (!seesEveryKey()) return null;
  for (const { key } of [...seen, { key: chosenKey() }])
    if (key && key !== EVERY_KEY) names.add(key);
  return (
    <Select
      aria-label={t.key}
      value={chosenKey()}
      options={[
        { value: EVERY_KEY, label: t.everyKey },
        ...[...names].toSorted().map((name) => ({ value: name, label: name })),
      ]}
      onValue={(key) => setQuery({ key: key === EVERY_KEY ? undefined : key })}
    />
  );
}
