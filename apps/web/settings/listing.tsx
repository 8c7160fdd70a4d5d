import type { VNode } from 'preact';
import { type Column, Table } from '../ui/index.js';

interface ListingProps<T> {
  title: string;
  /** Said in place of a table with no rows. */
  empty: string;
  rows: T[];
  columns: Column<T>[];
}

export function Listing<T extends { name: string }>({
  title,
  empty,
  rows,
  columns,
}: ListingProps<T>): VNode {
  return (
    <section class="stack">
      <h2>{title}</h2>
      {rows.length === 0 ? (
        <p class="muted">{empty}</p>
      ) : (
        <Table label={title} rows={rows} columns={columns} idOf={({ name }) => name} />
      )}
    </section>
  );
}
