// Numbers, sizes and times, in the chosen language.
import { signal } from '@preact/signals';
import { locale } from './preferences.js';

/** Making a formatter takes a hundred times as long as using one. */
function perLocale<T>(make: (tag: string) => T): () => T {
  const made = new Map<string, T>();
  return () => {
    const tag = locale();
    const formatter = made.get(tag) ?? make(tag);
    made.set(tag, formatter);
    return formatter;
  };
}

function numberFormat(options?: Intl.NumberFormatOptions): (value: number) => string {
  const get = perLocale((tag) => new Intl.NumberFormat(tag, options));
  return (value) => get().format(value);
}

function timeFormat(options: Intl.DateTimeFormatOptions): (time: string | number) => string {
  const get = perLocale((tag) => new Intl.DateTimeFormat(tag, options));
  return (time) => get().format(new Date(time));
}

function unitFormat(unit: string, maximumFractionDigits = 0): (value: number) => string {
  return numberFormat({ style: 'unit', unit, unitDisplay: 'narrow', maximumFractionDigits });
}

export const formatNumber = numberFormat();
/** Such as `12.4K`. */
export const formatCompact = numberFormat({ notation: 'compact', maximumFractionDigits: 1 });
export const formatPercent = numberFormat({ style: 'percent' });
export const formatDateTime = timeFormat({ dateStyle: 'medium', timeStyle: 'medium' });
export const formatClock = timeFormat({ timeStyle: 'medium' });
/** For a UTC day such as `2026-01-31`. */
export const formatDay = timeFormat({ month: 'short', day: 'numeric', timeZone: 'UTC' });

const USD = { style: 'currency', currency: 'USD', currencyDisplay: 'narrowSymbol' } as const;
const formatDollars = numberFormat(USD);
const formatCents = numberFormat({
  ...USD,
  minimumSignificantDigits: 2,
  maximumSignificantDigits: 2,
});

/** A job often costs less than a cent, which must not look like nothing. Null is an unknown price. */
export function formatUsd(usd: number | null): string {
  if (usd === null) return '–';
  return usd > 0 && usd < 0.1 ? formatCents(usd) : formatDollars(usd);
}

const BYTE_UNITS = ['byte', 'kilobyte', 'megabyte', 'gigabyte', 'terabyte'].map((unit) =>
  numberFormat({
    style: 'unit',
    unit,
    unitDisplay: unit === 'byte' ? 'long' : 'short',
    maximumFractionDigits: 1,
  }),
);

export function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), BYTE_UNITS.length - 1);
  return BYTE_UNITS[power]?.(bytes / 1024 ** power) ?? '';
}

const formatMilliseconds = unitFormat('millisecond');
const formatSeconds = unitFormat('second', 1);
const formatMinutes = unitFormat('minute');
const formatHours = unitFormat('hour');

export function formatDuration(ms: number): string {
  if (ms < 1000) return formatMilliseconds(Math.max(0, ms));
  if (ms < 10_000) return formatSeconds(ms / 1000);
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  if (minutes === 0) return formatSeconds(seconds);
  if (minutes < 60) return `${formatMinutes(minutes)} ${formatSeconds(seconds % 60)}`;
  return `${formatHours(Math.floor(minutes / 60))} ${formatMinutes(minutes % 60)}`;
}

let ticker: ReturnType<typeof setInterval> | undefined;

const tick = signal(Date.now(), {
  watched() {
    ticker = setInterval(() => (tick.value = Date.now()), 1000);
  },
  unwatched: () => clearInterval(ticker),
});

/** The time. A component that reads it is drawn again each second. */
export function now(): number {
  return Math.max(tick.value, Date.now());
}

const relativeFormat = perLocale(
  (tag) => new Intl.RelativeTimeFormat(tag, { numeric: 'auto', style: 'short' }),
);
const TIME_UNITS = [
  ['year', 365 * 86_400],
  ['month', 30 * 86_400],
  ['day', 86_400],
  ['hour', 3600],
  ['minute', 60],
] as const;

/** Such as `5 min. ago` or `in 2 hr.`. Less than a minute is `now`. */
export function formatRelative(time: string | number): string {
  const seconds = (new Date(time).getTime() - now()) / 1000;
  const [unit, size] = TIME_UNITS.find(([, least]) => Math.abs(seconds) >= least) ?? ['second', 60];
  return relativeFormat().format(Math.trunc(seconds / size), unit);
}

const pluralRules = perLocale((tag) => new Intl.PluralRules(tag));

/** Such as `3 files`. */
export function plural(count: number, one: string, other: string): string {
  return `${formatNumber(count)} ${pluralRules().select(count) === 'one' ? one : other}`;
}
