import './usage.css';
import { ChartColumn } from 'lucide-preact';
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { type DailyUsage, EVERY_KEY, NO_USAGE, type Session, totalTokens } from '#protocol';
import { chosenKey, KeySelect } from '../keys/key-select.js';
import { clientFor } from '../lib/auth.js';
import { formatCompact, formatNumber, formatPercent, formatUsd } from '../lib/format.js';
import { collect, useLoad } from '../lib/load.js';
import { route, setQuery } from '../lib/router.js';
import { SessionTable } from '../sessions/session-table.js';
import { Card, Empty, Fold, Loaded, Page, Select, Table } from '../ui/index.js';
import { Bar, Stat } from '../ui/meter.js';
import { DailyChart, MAX_SERIES } from './chart.js';
import { t } from './texts.js';
import {
  addUp,
  type Dimension,
  lastDays,
  type Measure,
  MEASURES,
  rank,
  toSeries,
  type Total,
  totalsBy,
} from './totals.js';

const PERIODS = [7, 30, 90, 365];
const DEFAULT_PERIOD = 30;
const MEASURE_NAMES = ['usd', 'tokens', 'jobs'] as const;
const FORMATS = { usd: formatUsd, tokens: formatCompact, jobs: formatNumber };
const SESSIONS_READ = 500;
const SESSIONS_SHOWN = 10;

export function UsagePage(): VNode {
  const owner = chosenKey();
  const period =
    PERIODS.find((days) => `${days}` === route.value.query.get('days')) ?? DEFAULT_PERIOD;
  const days = useMemo(() => lastDays(period), [period]);
  const usage = useLoad(
    (signal) => collect(clientFor(owner).usage({ from: days[0], to: days.at(-1), signal })),
    [owner, days],
  );
  const actions = (
    <>
      <KeySelect seen={usage.value} />
      <Select
        aria-label={t.period}
        value={`${period}`}
        options={PERIODS.map((count) => ({ value: `${count}`, label: t.lastDays(count) }))}
        onValue={(count) => setQuery({ days: count })}
      />
    </>
  );
  return (
    <Page title={t.usage} actions={actions}>
      <Loaded from={usage}>
        {(rows) =>
          rows.length === 0 ? (
            <Empty icon={ChartColumn} title={t.empty} text={t.emptyHint} />
          ) : (
            <Report
              rows={rows}
              days={days}
              splits={owner === EVERY_KEY ? ['model', 'key'] : ['model']}
            />
          )
        }
      </Loaded>
      <TopSessions owner={owner} />
    </Page>
  );
}

function Report({
  rows,
  days,
  splits,
}: {
  rows: DailyUsage[];
  days: string[];
  splits: Dimension[];
}): VNode {
  const { query } = route.value;
  const total = addUp(rows);
  const measure =
    MEASURE_NAMES.find((name) => name === query.get('measure')) ??
    (total.usd > 0 ? 'usd' : 'tokens');
  const by = splits.find((name) => name === query.get('by')) ?? 'model';
  const series = useMemo(
    () => toSeries(rows, { days, by, measure, most: MAX_SERIES }),
    [rows, by, measure],
  );
  const title = t.perDay(t.measures[measure]);
  const choices = (
    <div class="row">
      <Select
        aria-label={t.measure}
        value={measure}
        options={MEASURE_NAMES.map((value) => ({ value, label: t.measures[value] }))}
        onValue={(value) => setQuery({ measure: value })}
      />
      {splits.length > 1 && (
        <Select
          aria-label={t.split}
          value={by}
          options={splits.map((value) => ({ value, label: t.by[value] }))}
          onValue={(value) => setQuery({ by: value })}
        />
      )}
    </div>
  );
  return (
    <>
      <div class="stats">
        <Stat
          label={t.measures.usd}
          value={formatCost(total)}
          note={total.hasUnpriced && t.unpriced}
        />
        <Stat label={t.measures.jobs} value={formatNumber(total.jobs)} />
        <Stat
          label={t.input}
          value={formatCompact(total.input)}
          note={total.cached > 0 && t.cached(formatPercent(total.cached / total.input))}
        />
        <Stat label={t.output} value={formatCompact(total.output)} />
      </div>
      <Card title={title} actions={choices}>
        <DailyChart
          {...{ title, days, series }}
          format={FORMATS[measure]}
          isCount={measure !== 'usd'}
        />
        <Fold summary={t.asTable} class="usage-days">
          <Totals dimension="day" totals={[...totalsBy(rows, 'day')]} measure={measure} />
        </Fold>
      </Card>
      <div class="usage-splits">
        {splits.map((dimension) => (
          <section key={dimension} class="stack">
            <h2>{t.by[dimension]}</h2>
            <Totals
              dimension={dimension}
              totals={rank(rows, dimension, measure)}
              measure={measure}
            />
          </section>
        ))}
      </div>
    </>
  );
}

/** A cost that leaves out tokens with no price is only a lower bound. */
function formatCost({ usd, hasUnpriced }: Total): string {
  if (!hasUnpriced) return formatUsd(usd);
  return usd > 0 ? `≥ ${formatUsd(usd)}` : formatUsd(null);
}

function Totals(props: {
  dimension: Dimension;
  totals: [string, Total][];
  measure: Measure;
}): VNode {
  const { dimension, totals, measure } = props;
  const size = MEASURES[measure];
  const whole = totals.reduce((sum, [, total]) => sum + size(total), 0) || 1;
  return (
    <Table
      label={t.by[dimension]}
      rows={totals}
      idOf={([name]) => name}
      columns={[
        {
          header: t.dimensions[dimension],
          cell: ([name]) => <span class="plain-text">{name}</span>,
        },
        {
          header: t.share,
          cell: ([, total]) => <Bar share={size(total) / whole} />,
          secondary: true,
        },
        { header: t.measures.jobs, cell: ([, total]) => formatNumber(total.jobs), numeric: true },
        {
          header: t.measures.tokens,
          cell: ([, total]) => formatCompact(MEASURES.tokens(total)),
          numeric: true,
        },
        { header: t.measures.usd, cell: ([, total]) => formatCost(total), numeric: true },
      ]}
    />
  );
}

const tokensOf = ({ usage }: Session): number => totalTokens(usage ?? NO_USAGE);

function TopSessions({ owner }: { owner: string }): VNode {
  const top = useLoad(
    async (signal) => {
      const newest = await collect(
        clientFor(owner).sessions.list({ limit: SESSIONS_READ, signal }),
      );
      const used = newest.filter((session) => tokensOf(session) > 0);
      return used.toSorted((a, b) => tokensOf(b) - tokensOf(a)).slice(0, SESSIONS_SHOWN);
    },
    [owner],
  );
  return (
    <Loaded from={top}>
      {(sessions) =>
        sessions.length > 0 && (
          <section class="stack">
            <div class="card-head">
              <h2>{t.bySession}</h2>
              <p class="muted small-text">{t.sessionsNote(SESSIONS_READ)}</p>
            </div>
            <SessionTable label={t.bySession} sessions={sessions} owner={owner} />
          </section>
        )
      }
    </Loaded>
  );
}
