// The filters of the list. They are in the address, under the names that the API has for them.
import { ListFilter as FilterIcon, X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { EVERY_KEY, JobStatus, METADATA_PREFIX } from '#protocol';
import { seesEveryKey } from '../lib/auth.js';
import { href, navigate, route, setQuery } from '../lib/router.js';
import { Button, Dialog, TextField } from '../ui/index.js';
import { t as shared } from '../ui/texts.js';
import type { ListFilter } from './live-list.js';
import { t } from './texts.js';

const NAMES = ['key', 'session', 'agent', 'model', 'schedule', 'parent'] as const;
const DATES = ['created_after', 'created_before'] as const;

export function readFilter(query: URLSearchParams): ListFilter {
  const filter: ListFilter = {};
  for (const name of [...NAMES, ...DATES]) filter[name] = query.get(name) || undefined;
  if (filter.key === EVERY_KEY) filter.key = undefined;
  const status = readStatuses(query);
  const metadata = [...query]
    .filter(([name]) => name.startsWith(METADATA_PREFIX))
    .map(([name, value]) => [name.slice(METADATA_PREFIX.length), value] as const);
  return {
    ...filter,
    status: status.length > 0 ? status : undefined,
    metadata: Object.fromEntries(metadata),
  };
}

function readStatuses(query: URLSearchParams): JobStatus[] {
  const given = query.get('status')?.split(',');
  return JobStatus.options.filter((status) => given?.includes(status));
}

export function Filters(): VNode {
  const { query } = route.value;
  const [isEditing, setEditing] = useState(false);
  const chosen = readStatuses(query);
  function toggle(status: JobStatus): void {
    const others = chosen.filter((other) => other !== status);
    setQuery({ status: (chosen.includes(status) ? others : [...others, status]).join() });
  }
  return (
    <div class="row">
      <div class="status-filter" role="group" aria-label={t.fields.status}>
        <Button
          small
          variant="ghost"
          aria-pressed={chosen.length === 0}
          onClick={() => setQuery({ status: '' })}
        >
          {t.list.all}
        </Button>
        {JobStatus.options.map((status) => (
          <Button
            small
            variant="ghost"
            aria-pressed={chosen.includes(status)}
            onClick={() => toggle(status)}
          >
            {shared.status[status]}
          </Button>
        ))}
      </div>
      <Button icon={FilterIcon} onClick={() => setEditing(true)}>
        {t.list.filters}
      </Button>
      {[...query].map(
        ([name, value]) =>
          name !== 'status' && (
            <Button
              small
              class="filter-chip"
              title={t.list.removeFilter}
              onClick={() => setQuery({ [name]: '' })}
            >
              <span class="truncate">
                {labelFilter(name)}: <strong>{value}</strong>
              </span>
              <X aria-hidden />
            </Button>
          ),
      )}
      {isEditing && <FilterDialog onClose={() => setEditing(false)} />}
    </div>
  );
}

function labelFilter(name: string): string {
  const known = [...NAMES, ...DATES].find((other) => other === name);
  return known ? t.fields[known] : name.replace(METADATA_PREFIX, '');
}

function FilterDialog({ onClose }: { onClose: () => void }): VNode {
  const [draft, setDraft] = useState(() => Object.fromEntries(route.value.query));
  const [entry, setEntry] = useState({ name: '', value: '' });
  const bind = (name: (typeof NAMES | typeof DATES)[number]): Parameters<typeof TextField>[0] => ({
    label: t.fields[name],
    value: draft[name] ?? '',
    onValue: (value) => setDraft({ ...draft, [name]: value.trim() }),
  });
  function apply(): void {
    const metadata = entry.name ? { [METADATA_PREFIX + entry.name]: entry.value } : {};
    navigate(href('/jobs', { ...draft, ...metadata }));
    onClose();
  }
  return (
    <Dialog
      title={t.list.filters}
      onClose={onClose}
      onSubmit={apply}
      actions={
        <Button type="submit" variant="primary">
          {t.list.apply}
        </Button>
      }
    >
      <div class="filter-fields">
        {NAMES.map(
          (name) => (name !== 'key' || seesEveryKey()) && <TextField {...bind(name)} code />,
        )}
        {DATES.map((name) => (
          <TextField {...bind(name)} type="date" />
        ))}
        <TextField
          label={t.list.metadataName}
          value={entry.name}
          onValue={(name) => setEntry({ ...entry, name })}
          code
        />
        <TextField
          label={t.list.metadataValue}
          value={entry.value}
          onValue={(value) => setEntry({ ...entry, value })}
          code
        />
      </div>
    </Dialog>
  );
}
