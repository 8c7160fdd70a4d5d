import { shorten } from '#base';
import type { CheckResult, Job, JobEvent } from '#protocol';
import { dim, harmless } from '../../terminal/output.js';

const SHOWN_CHARS = 160;
const SHOWN_LINES = 6;

/** Shows a job's events as they come: text as it streams, and a short line for each tool call. */
export function createRenderer(write: (text: string) => void): (event: JobEvent) => void {
  let midLine = false;
  const stream = (text: string, style = (plain: string): string => plain): void => {
    write(style(harmless(text)));
    midLine = !text.endsWith('\n');
  };
  const line = (text: string, style?: (plain: string) => string): void =>
    stream(`${midLine ? '\n' : ''}${text}\n`, style);

  return (event) => {
    switch (event.type) {
      case 'job.started':
        return line(`${event.job} started on the model ${event.data.model}`, dim);
      case 'text.delta':
        return stream(event.data.text);
      case 'reasoning.delta':
        return stream(event.data.text, dim);
      case 'step.reset':
        return line(`(asking again: ${event.data.reason})`, dim);
      case 'tool.started':
        return line(
          `→ ${event.data.name} ${shorten(JSON.stringify(event.data.arguments), SHOWN_CHARS)}`,
        );
      case 'tool.ended':
        return line(excerpt(event.data.output), dim);
      case 'setup.ended':
      case 'check.ended':
        return line(
          verdict(
            event.type === 'setup.ended' ? 'set-up' : `check ${event.data.attempt}`,
            event.data,
          ),
        );
      case 'warning':
        return line(`warning: ${event.data.message}`);
      case 'job.completed':
      case 'job.failed':
      case 'job.cancelled':
        return line(summary(event.data));
      default:
        return undefined;
    }
  };
}

export function excerpt(output: string): string {
  const lines = output.trimEnd().split('\n');
  const shown = lines.length > SHOWN_LINES ? [...lines.slice(0, SHOWN_LINES), '…'] : lines;
  return shown.map((text) => `  ${shorten(text, SHOWN_CHARS)}`).join('\n');
}

function verdict(what: string, { passed, output }: CheckResult): string {
  return passed ? `${what} passed` : `${what} failed\n${excerpt(output)}`;
}

function summary({ status, error, steps, usage }: Job): string {
  const cost = `${steps} step(s), ${usage.input_tokens + usage.output_tokens} tokens`;
  return error ? `Job failed (${error.code}): ${error.message}` : `Job ${status}: ${cost}.`;
}
