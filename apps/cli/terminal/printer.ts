// How a view's lines and texts reach the user: redrawn on a terminal, and only ever added to a pipe.
import stringWidth from 'string-width';
import wrapAnsi from 'wrap-ansi';
import {
  canRedraw,
  drawLive,
  isLivePaused,
  keepLive,
  measure,
  type Row,
  type Screen,
} from './live.js';
import type { Layout } from './markdown/render.js';
import { streamDim, streamMarkdown, type TextStream } from './markdown/stream.js';
import { type Colour, paint, stripControls } from './output.js';

const FRAME_MS = 80;
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
/** A narrower window can push these rows off the screen, where they cannot be erased. */
const MAX_OPEN_ROWS = 12;
const TAIL_ROWS = 6;
const TAIL_CHARS = 4000;

type TextKind = 'text' | 'reasoning';

/** Every method removes the control characters from what it is given. */
export interface Printer {
  /** Adds to the model's reply or reasoning. */
  stream: (kind: TextKind, piece: string) => void;
  endText: () => void;
  line: (text: string, colour?: Colour) => void;
  /** Says what is being waited for, until the next activity. With none, nothing moves any more. */
  setActivity: (activity: string | undefined) => void;
  /** Adds to the output of the activity, whose last lines are shown for as long as it lasts. */
  addOutput: (piece: string) => void;
  /** Leaves the text so far on the screen, with the cursor below it. */
  makeRoom: () => void;
}

export function createPrinter(out: Screen): Printer {
  return canRedraw(out) ? createLivePrinter(out) : createPlainPrinter(out);
}

/** Of a progress bar, only the last frame is shown. */
export function lastFrame(line: string): string {
  return line.trimEnd().split('\r').at(-1) ?? '';
}

function createPlainPrinter(out: Screen): Printer {
  /** What the line in progress holds. */
  let open: TextKind | undefined;
  function endText(): void {
    if (open) out.write('\n');
    open = undefined;
  }
  return {
    stream(kind, piece) {
      const text = stripControls(piece);
      if (text === '') return;
      if (open !== kind) endText();
      out.write(text);
      open = text.endsWith('\n') ? undefined : kind;
    },
    endText,
    line(text) {
      endText();
      out.write(`${stripControls(text)}\n`);
    },
    setActivity: () => undefined,
    addOutput: () => undefined,
    makeRoom: endText,
  };
}

function createLivePrinter(out: Screen): Printer {
  let text: { kind: TextKind; stream: TextStream } | undefined;
  /** The rows of the text that may still change. They are laid out again only when they have to be. */
  let open: { rows: Row[]; columns: number } | undefined;
  let activity: { name: string; since: number; output: string } | undefined;
  let timer: NodeJS.Timeout | undefined;

  const layout = (): Layout => ({
    columns: measure(out).columns - 1,
    paint: (colour, words) => paint(colour, words, out),
  });

  function toRows(line: string): Row[] {
    const options = { hard: true, wordWrap: false, trim: false };
    return wrapAnsi(line.replaceAll('\t', '    '), layout().columns, options)
      .split('\n')
      .map((row) => ({ text: row, width: stringWidth(row) }));
  }

  function describeActivity(): Row[] {
    if (!activity) return [];
    const ms = performance.now() - activity.since;
    const mark = SPINNER.charAt(Math.floor(ms / FRAME_MS) % SPINNER.length);
    const output = activity.output.trimEnd();
    const tail = output ? output.split('\n').slice(-TAIL_ROWS) : [];
    const status = `${mark} ${activity.name}${ms < 1000 ? '' : ` (${Math.floor(ms / 1000)} s)`}`;
    return [...tail.map((line) => `  ${lastFrame(line)}`), status]
      .flatMap((line) => toRows(stripControls(line).slice(0, layout().columns)).slice(0, 1))
      .map((row) => ({ ...row, text: paint('dim', row.text, out) }));
  }

  function draw(lines: string[] = [], below = describeActivity()): void {
    const { columns, rows } = measure(out);
    let final = lines;
    if (text && open?.columns !== columns) {
      const taken = text.stream.take(layout());
      final = [...lines, ...taken.final];
      open = { rows: taken.open.slice(-MAX_OPEN_ROWS).flatMap(toRows), columns };
    }
    const live = [...(open?.rows.slice(-MAX_OPEN_ROWS) ?? []), ...below];
    drawLive(out, final, live.slice(-Math.max(rows - 2, 1)));
  }

  function takeRest(): string[] {
    const rest = text?.stream.end(layout()) ?? [];
    [text, open] = [undefined, undefined];
    return rest;
  }

  const endText = (): void => text && draw(takeRest());
  return {
    stream(kind, piece) {
      if (text?.kind !== kind) endText();
      text ??= { kind, stream: kind === 'text' ? streamMarkdown() : streamDim() };
      text.stream.add(stripControls(piece));
      open = undefined;
    },
    endText,
    line: (line, colour) => draw([...takeRest(), paint(colour, stripControls(line), out)]),
    setActivity(name) {
      if (name === activity?.name) return;
      activity = name === undefined ? undefined : { name, since: performance.now(), output: '' };
      clearInterval(timer);
      if (activity) timer = setInterval(() => isLivePaused() || draw(), FRAME_MS).unref();
      else draw(takeRest());
    },
    addOutput(piece) {
      if (activity) activity.output = (activity.output + piece).slice(-TAIL_CHARS);
    },
    makeRoom() {
      draw([], []);
      keepLive();
    },
  };
}
