import type { ComponentChildren, VNode } from 'preact';
import { classes } from '../lib/classes.js';

export interface Column<T> {
  header: string;
  cell: (row: T) => ComponentChildren;
  /** Aligned to the right, in figures of one width. */
  numeric?: boolean;
  /** Left out at a phone's width. */
  secondary?: boolean;
  /** The header is only for screen readers, as above a column of buttons. */
  unlabelled?: boolean;
}

interface TableProps<T> {
  label: string;
  /** A false entry is left out. */
  columns: (Column<T> | false)[];
  rows: T[];
  idOf: (row: T) => string;
}

/** A link with the class `row-link` makes its whole row clickable. */
export function Table<T>({ label, columns, rows, idOf }: TableProps<T>): VNode {
  const shown = columns.filter((column) => column !== false);
  const classOf = ({ numeric, secondary }: Column<T>): string =>
    classes(numeric && 'numeric', secondary && 'wide-only');
  return (
    <div class="table-frame" role="group" aria-label={label} tabIndex={0}>
      <table class="table" aria-label={label}>
        <thead>
          <tr>
            {shown.map((column) => (
              <th scope="col" class={classOf(column)}>
                <span class={classes(column.unlabelled && 'visually-hidden')}>{column.header}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={idOf(row)}>
              {shown.map((column) => (
                <td class={classOf(column)}>{column.cell(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** Names with their values. An entry that is false, or whose value is empty, is left out. */
export function Facts({ facts }: { facts: ([string, ComponentChildren] | false)[] }): VNode {
  return (
    <dl class="facts">
      {facts.map(
        (fact) =>
          fact &&
          (fact[1] === 0 || Boolean(fact[1])) && (
            <div key={fact[0]}>
              <dt>{fact[0]}</dt>
              <dd>{fact[1]}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
