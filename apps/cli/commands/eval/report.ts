// Shows runs and scores to a person.
import { countOf, oneLine } from '#base';
import { print, printTable } from '../../terminal/output.js';
import type { Candidate, Run } from './run.js';
import { groupBy, type Score } from './score.js';

const HEADINGS = [
  'MODEL',
  'AGENT',
  'SOLVED',
  'RATE (95% CI)',
  'UNSCORED',
  'TOKENS/RUN',
  'USD/SOLVED',
  'MEDIAN TIME',
];
const MAX_TEXT_CHARS = 300;
const NONE = '-';

const PERCENT = new Intl.NumberFormat('en', { style: 'percent' });
const TOKENS = new Intl.NumberFormat('en');
const USD = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

/** A line break in a name or in a server's message could pass for a line of the report. */
const flatten = (text: string): string => oneLine(text, MAX_TEXT_CHARS);

export function describeRun({ model }: Candidate, run: Run): string {
  const { task, agent, outcome, error, seconds } = run;
  const who = [model ?? run.answered_by[0], agent].filter(Boolean).join(', ');
  const time = seconds === null ? '' : ` in ${formatSeconds(seconds)}`;
  return flatten(`${task} (${who}): ${outcome}${time}${error ? `. ${error.message}` : ''}`);
}

export function printReport(scores: Score[]): void {
  printTable([HEADINGS, ...scores.map(toRow)]);
  const notes = scores.flatMap((score) =>
    listCaveats(score).map((caveat) => flatten(`${nameOf(score).join(', ')}: ${caveat}`)),
  );
  if (notes.length > 0) print(`\n${notes.join('\n')}`);
}

function toRow(score: Score): string[] {
  const { solved, missed, rate, interval, tokens_per_run, usd_per_solved, median_seconds } = score;
  const bounds = interval?.map((bound) => PERCENT.format(bound)).join('-');
  const noCost = solved > 0 ? 'no price' : NONE;
  return [
    ...nameOf(score),
    `${solved}/${solved + missed}`,
    rate === null ? NONE : `${PERCENT.format(rate)} (${bounds})`,
    String(score.unscored),
    tokens_per_run === null ? NONE : TOKENS.format(tokens_per_run),
    usd_per_solved === null ? noCost : USD.format(usd_per_solved),
    median_seconds === null ? NONE : formatSeconds(median_seconds),
  ];
}

/** Gives the model and the agent. Where no flag named them, the runs tell which they were. */
function nameOf({ model, agent, runs }: Score): string[] {
  const list = (names: string[]): string =>
    flatten([...new Set(names)].toSorted().join('+')) || '(default)';
  return [
    list(model === null ? runs.flatMap(({ answered_by }) => answered_by.slice(0, 1)) : [model]),
    list(agent === null ? runs.map((run) => run.agent) : [agent]),
  ];
}

/** All that a row's figures would otherwise hide. */
function listCaveats({ model, runs }: Score): string[] {
  const caveats = runs.flatMap((run) => {
    const { outcome, error, answered_by, refused_approvals } = run;
    const others = answered_by.filter((name) => name !== (model ?? answered_by[0]));
    return [
      outcome === 'unscored' && { kind: `not scored (${error?.code})`, example: error?.message },
      outcome === 'missed' && { kind: `missed (${error?.code})` },
      others.length > 0 && { kind: `had replies from ${others.join(' and ')}` },
      refused_approvals > 0 && { kind: 'had an approval refused' },
    ].filter((caveat) => caveat !== false);
  });
  return groupBy(caveats, ({ kind }) => kind).map(({ 0: first, length }) =>
    [`${countOf(length, 'run')} ${first?.kind}.`, first?.example].filter(Boolean).join(' '),
  );
}

function formatSeconds(seconds: number): string {
  return `${seconds.toFixed(1)} s`;
}
