import { oneLine } from '#base';
import { type JobEvent, subjectOf } from '#protocol';
import { excerpt } from '../commands/demo/render.js';
import { warnOf } from '../standalone/config.js';
import { type Colour, harmless, note, paint } from './output.js';

const USUAL_COLUMNS = 160;

/** Shows a turn: the model's text, and unless `quiet` a few lines for each call. */
export function createView(quiet: boolean): (event: JobEvent) => void {
  const { stdout } = process;
  /** What kind of text the line in progress holds. */
  let open: 'text' | 'reasoning' | undefined;
  const endLine = (): void => {
    if (open) stdout.write('\n');
    open = undefined;
  };
  const stream = (kind: 'text' | 'reasoning', piece: string): void => {
    // Text that was printed cannot be taken back, so a pipe gets only whole replies.
    const text = stdout.isTTY ? harmless(piece) : '';
    if (text === '') return;
    if (open !== kind) endLine();
    stdout.write(kind === 'text' ? text : paint('dim', text));
    open = text.endsWith('\n') ? undefined : kind;
  };
  const detail = (colour: Colour, text: string): void => {
    endLine();
    if (!quiet) stdout.write(`${paint(colour, harmless(text))}\n`);
  };
  const aside = (text: string): void => {
    endLine();
    note(text);
  };

  return (event) => {
    switch (event.type) {
      case 'job.started': {
        const { profile, model, reason } = event.data;
        return profile === 'chat'
          ? detail('dim', `[model: ${model} (chat: ${reason})]`)
          : undefined;
      }
      case 'text.delta':
        return stream('text', event.data.text);
      case 'reasoning.delta':
        return quiet ? undefined : stream('reasoning', event.data.text);
      case 'step.reset':
        return aside(`(asking again: ${event.data.reason})`);
      case 'model.replied': {
        const text = harmless(event.data.text).trimEnd();
        if (!stdout.isTTY && text) stdout.write(`${text}\n`);
        return endLine();
      }
      case 'tool.started': {
        const width = (stdout.columns || USUAL_COLUMNS) - 1;
        return detail('cyan', oneLine(`→ ${event.data.name} ${subjectOf(event.data)}`, width));
      }
      case 'tool.ended':
        if (event.data.status === 'denied') detail('cyan', `→ ${event.data.name}`);
        return detail(event.data.status === 'ok' ? 'dim' : 'red', excerpt(event.data.output));
      case 'warning':
        endLine();
        return warnOf(event.data);
      case 'job.failed':
        return aside(`Error: ${event.data.error?.message}`);
      case 'job.cancelled':
        return aside('Cancelled.');
      default:
        return undefined;
    }
  };
}
