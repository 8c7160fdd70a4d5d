import { countOf, oneLine } from '#base';
import {
  type Call,
  callTitle,
  type CheckResult,
  describeRouting,
  hasResult,
  type Item,
  type Job,
  type Pushed,
} from '#protocol';
import { excerpt, excerptResult, explainFailure } from './excerpt.js';
import type { Screen } from './live.js';
import { type Colour, note, showWarning, stripControls } from './output.js';
import { createPrinter, lastFrame } from './printer.js';

const READS = new Set<Call['kind']>(['read', 'search', 'fetch']);
const USUAL_COLUMNS = 160;
const EXCERPT_CHARS = 160;
const COMMIT_CHARS = 7;

export interface ViewOptions {
  /** Default: standard output. */
  out?: Screen;
  /**
   * The job is a turn of a conversation, and `out` gets only what the agent says and does. Remarks
   * go to standard error, and a pipe gets each reply once it is whole and cannot be retracted.
   */
  isTurn?: boolean;
  /** Only the model's text is shown, and a line for each call that fails. */
  quiet?: boolean;
}

export interface View {
  (item: Item): void;
  /** Leaves the text so far on the screen, so that a prompt can come below it. */
  makeRoom: () => void;
  /** Stops all that moves. The end of the job does this too. */
  close: () => void;
}

/** Shows a job: the model's text as it comes, and a few lines for each call. */
export function createView(options: ViewOptions = {}): View {
  const { out = process.stdout, isTurn = false, quiet = false } = options;
  const streams = out.isTTY || !isTurn;
  const runningCalls = new Set<string>();
  const printer = createPrinter(out);
  const { stream, endText } = printer;
  /** The model that wrote the last reply. */
  let answering: string | undefined;
  /** The unfinished line of a set-up or a check, if it has printed anything. */
  let stageLine: string | undefined;

  function line(text: string, colour?: Colour): void {
    if (quiet) endText();
    else printer.line(text, colour);
  }

  function remark(text: string, colour?: Colour): void {
    endText();
    if (isTurn) note(text);
    else line(text, colour);
  }

  function showStageOutput(piece: string): void {
    const lines = ((stageLine ?? '') + piece).split('\n');
    stageLine = lines.pop();
    for (const text of lines) line(`  ${lastFrame(text)}`, 'dim');
  }

  function endStage(name: string, { passed, exit_code, output }: CheckResult): void {
    if (stageLine) showStageOutput('\n');
    const isExplained = passed || (stageLine !== undefined && Boolean(exit_code));
    stageLine = undefined;
    line(`${name} ${passed ? 'passed' : 'failed'}${isExplained ? '' : `\n${excerpt(output)}`}`);
  }

  function showCall(call: Call): void {
    if (call.status === 'pending') return;
    // Reads run at once. Each later one is named with its result, so that the two stay together.
    if (call.status === 'running' && runningCalls.size > 0 && READS.has(call.kind)) return;
    if (!runningCalls.delete(call.id)) {
      line(oneLine(`→ ${call.name} ${call.subject}`, (out.columns || USUAL_COLUMNS) - 1), 'cyan');
    }
    if (!hasResult(call)) runningCalls.add(call.id);
    else if (!quiet) line(excerptResult(call), call.status === 'ok' ? 'dim' : 'red');
    else if (call.status === 'error' || call.details.fault === 'not_allowed')
      remark(`${callTitle(call)} failed: ${explainFailure(call)}`);
  }

  function showRouting(start: Extract<Item, { type: 'start' }>): void {
    const routing = describeRouting(start);
    // That the chat model could not be had is news even to someone who wants quiet.
    if (routing && start.profile !== 'chat') remark(routing, 'dim');
    else if (routing && isTurn) line(routing, 'dim');
  }

  function show(item: Item): void {
    if (item.type === 'end') close();
    const activity = describeActivity(item);
    if (activity) printer.setActivity(activity);
    switch (item.type) {
      case 'start':
        if (!isTurn) line(`${item.job} started on the model ${item.model}`, 'dim');
        showRouting(item);
        break;
      case 'text':
      case 'reasoning':
        if (streams && (item.type === 'text' || !quiet)) stream(item.type, item.text);
        break;
      case 'message':
        if (!isTurn) line(`${item.by} says:\n${excerpt(item.text)}`, 'bold');
        break;
      case 'decision':
        if (!isTurn)
          line(
            `${item.by} ${item.isAllowed ? 'allowed' : 'refused'} ${callTitle(item.call)}`,
            'bold',
          );
        break;
      case 'delivery':
        line(`(the model gets ${item.messages === 1 ? 'the message' : 'the messages'})`, 'dim');
        break;
      case 'retraction':
        remark(`(asking again: ${item.reason})`, 'dim');
        break;
      case 'reply':
        if (!streams) stream('text', stripControls(item.text).trimEnd());
        endText();
        if (item.model !== answering && item.model !== item.requested)
          remark(`(${item.model} answered in place of ${item.requested})`, 'dim');
        answering = item.model;
        break;
      case 'output':
        if (!quiet) printer.addOutput(item.text);
        break;
      case 'call':
        showCall(item.call);
        break;
      case 'stage_output':
        showStageOutput(item.text);
        break;
      case 'setup':
      case 'check':
        endStage(item.type === 'setup' ? 'set-up' : `check ${item.attempt}`, item);
        break;
      case 'escalation':
        line(`the model ${item.model} takes over`, 'dim');
        break;
      case 'warning':
        endText();
        if (isTurn) showWarning(item);
        else line(`warning: ${item.message}`);
        break;
      case 'end':
        for (const { text } of item.job.unread_messages ?? [])
          remark(`Not read: ${oneLine(text, EXCERPT_CHARS)}`);
        if (item.job.pushed) remark(describePush(item.job.pushed));
        if (!isTurn) remark(summarise(item.job));
        else if (item.job.error) remark(`Error: ${item.job.error.message}`);
        else if (item.job.status === 'cancelled') remark('Cancelled.');
        break;
      default:
    }
  }

  function close(): void {
    printer.setActivity(undefined);
  }

  printer.setActivity('Starting');
  return Object.assign(show, { makeRoom: printer.makeRoom, close });
}

/** What the job does from this item on, if that has changed. */
function describeActivity(item: Item): string | undefined {
  switch (item.type) {
    case 'step':
    case 'retraction':
      return 'Waiting for the model';
    case 'reasoning':
      return 'Reasoning';
    case 'text':
      return 'Writing';
    case 'call':
      return item.call.status === 'running' ? `Running ${item.call.name}` : 'Working';
    case 'action':
      return 'Waiting for an answer';
    case 'reply':
    case 'settled':
    case 'stage_output':
      return 'Working';
    default:
      return undefined;
  }
}

function describePush({ commit, branch, pull_request_url: url }: Pushed): string {
  return `Pushed ${commit.slice(0, COMMIT_CHARS)} to ${branch}${url === null ? '.' : `: ${url}`}`;
}

function summarise({ status, error, steps, usage, key, cancelled_by: by }: Job): string {
  const end = status === 'cancelled' && by && by !== key ? `cancelled by ${by}` : status;
  const cost = `${countOf(steps, 'step')}, ${usage.input_tokens + usage.output_tokens} tokens`;
  return error ? `Job failed (${error.code}): ${error.message}` : `Job ${end}: ${cost}.`;
}
