// The last rows of the terminal, which are drawn again as they change. All above them is final.

const CSI = '\u001B[';
/** Between these, a terminal shows no half-drawn frame. */
const [BEGIN_FRAME, END_FRAME] = [`${CSI}?2026h`, `${CSI}?2026l`];
/** A row that is wider than it was measured, as some emoji are, must not take a second one. */
const [NO_WRAP, WRAP] = [`${CSI}?7l`, `${CSI}?7h`];
const [ERASE_ROW, ERASE_BELOW] = [`${CSI}2K`, `${CSI}J`];

/** A terminal that reports no size, as a serial line does, has these. */
const USUAL_SIZE = { columns: 80, rows: 24 };

export interface Screen {
  write: (text: string) => unknown;
  isTTY?: boolean;
  columns?: number;
  rows?: number;
}

export interface Row {
  text: string;
  /** In columns. */
  width: number;
}

/** The cursor rests at the start of the line below these rows. */
let drawn: { screen: Screen; rows: Row[] } | undefined;
let pauses = 0;

process.on('exit', eraseLive);
// While errand was suspended, the shell has written below the rows.
process.on('SIGCONT', keepLive);

export function canRedraw({ isTTY }: Screen): boolean {
  return Boolean(isTTY) && process.env.TERM !== 'dumb';
}

export function measure({ columns, rows }: Screen): typeof USUAL_SIZE {
  return { columns: columns || USUAL_SIZE.columns, rows: rows || USUAL_SIZE.rows };
}

/** Adds final lines, and puts `wanted` below them. It is one write, of only what has changed. */
export function drawLive(screen: Screen, final: string[], wanted: Row[]): void {
  const rows = isLivePaused() ? [] : wanted;
  const old = drawn?.rows ?? [];
  drawn = { screen, rows };
  let same = 0;
  if (final.length === 0) while (rows[same] && rows[same]?.text === old[same]?.text) same++;
  const { columns } = measure(screen);
  // A window that has become narrower has broken each wide row into several.
  const up = old.slice(same).reduce((sum, { width }) => sum + (Math.ceil(width / columns) || 1), 0);
  const fresh = rows.slice(same).map(({ text }) => `${ERASE_ROW}${text}\n`);
  const settled = final.map((line) => `${line}\n`).join('');
  if (up === 0 && fresh.length === 0) {
    if (settled) screen.write(settled);
    return;
  }
  const back = up > 0 ? `\r${CSI}${up}A` : '';
  const top = settled && `${ERASE_BELOW}${settled}`;
  screen.write([BEGIN_FRAME, back, top, NO_WRAP, ...fresh, WRAP, ERASE_BELOW, END_FRAME].join(''));
}

/** Makes way for other output. The next frame comes below that. */
export function eraseLive(): void {
  if (drawn) drawLive(drawn.screen, [], []);
}

/** Leaves the rows on the screen for good. */
export function keepLive(): void {
  drawn = undefined;
}

export function isLivePaused(): boolean {
  return pauses > 0;
}

/** Keeps the rows away while the user is being asked something. */
export async function pauseLive<T>(ask: () => Promise<T>): Promise<T> {
  eraseLive();
  pauses++;
  return ask().finally(() => pauses--);
}
