// Adds up the rows of `GET /v1/usage` for the charts and their tables.
import type { DailyUsage } from '#protocol';

const DAY_MS = 86_400_000;

export type Dimension = 'day' | 'model' | 'key';

export interface Total {
  jobs: number;
  input: number;
  cached: number;
  output: number;
  /** Of the rows that have a price. */
  usd: number;
  /** Some tokens had no price, so the real cost is higher than `usd`. */
  hasUnpriced: boolean;
}

export const MEASURES = {
  tokens: ({ input, output }: Total): number => input + output,
  usd: ({ usd }: Total): number => usd,
  jobs: ({ jobs }: Total): number => jobs,
};
export type Measure = keyof typeof MEASURES;

export interface Series {
  /** Undefined for the rest, which are too small to get a colour each. */
  name: string | undefined;
  values: number[];
}

/** The last `count` UTC days, oldest first. */
export function lastDays(count: number, now = Date.now()): string[] {
  return Array.from({ length: count }, (_, index) =>
    new Date(now - (count - 1 - index) * DAY_MS).toISOString().slice(0, 10),
  );
}

export function addUp(rows: DailyUsage[]): Total {
  const sum = (pick: (row: DailyUsage) => number): number =>
    rows.reduce((total, row) => total + pick(row), 0);
  return {
    jobs: sum((row) => row.jobs),
    input: sum((row) => row.input_tokens),
    cached: sum((row) => row.cached_input_tokens),
    output: sum((row) => row.output_tokens),
    usd: sum((row) => row.usd ?? 0),
    hasUnpriced: rows.some((row) => row.usd === null),
  };
}

export function totalsBy(rows: DailyUsage[], dimension: Dimension): Map<string, Total> {
  const groups = new Map<string, DailyUsage[]>();
  for (const row of rows) {
    const name = row[dimension] ?? '';
    if (!groups.get(name)?.push(row)) groups.set(name, [row]);
  }
  return new Map([...groups].map(([name, group]) => [name, addUp(group)]));
}

/** Largest first. */
export function rank(
  rows: DailyUsage[],
  dimension: Dimension,
  measure: Measure,
): [string, Total][] {
  const size = MEASURES[measure];
  return [...totalsBy(rows, dimension)].toSorted(([, a], [, b]) => size(b) - size(a));
}

/** One value a day for each of the largest models or keys, in at most `most` series. */
export function toSeries(
  rows: DailyUsage[],
  { days, by, measure, most }: { days: string[]; by: Dimension; measure: Measure; most: number },
): Series[] {
  const names = rank(rows, by, measure).map(([name]) => name);
  const shown = names.length > most ? names.slice(0, most - 1) : names;
  const daily = (isPart: (name: string) => boolean): number[] => {
    const part = rows.filter((row) => isPart(row[by] ?? ''));
    const totals = totalsBy(part, 'day');
    return days.map((day) => MEASURES[measure](totals.get(day) ?? addUp([])));
  };
  const series = shown.map((name) => ({ name, values: daily((other) => other === name) }));
  if (shown === names) return series;
  return [...series, { name: undefined, values: daily((other) => !shown.includes(other)) }];
}
