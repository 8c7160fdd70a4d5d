import { messageOf } from '#protocol';
import {
  type ExplainOptions,
  explainRouting,
  type InitOptions,
  initRouting,
  TEXTS,
} from '#routing';
import { note, print } from './terminal.js';

/** `--explain-routing`. Gives the exit code. */
export function runExplainRouting(options: ExplainOptions): number {
  if (!options.message.trim()) {
    note(TEXTS[options.language].explain.usage);
    return 2;
  }
  for (const line of explainRouting(options)) print(line);
  return 0;
}

/** `--init-routing`. Gives the exit code. */
export function runInitRouting(options: InitOptions): number {
  try {
    for (const line of initRouting(options)) print(line);
    return 0;
  } catch (error) {
    note(TEXTS[options.language].init.cannotWrite(messageOf(error)));
    return 1;
  }
}
