import type { JobEvent } from '#client';
import { createRenderer } from '../demo/render.js';
import { canAsk } from '../../terminal/input.js';
import { note } from '../../terminal/output.js';
import { askApproval } from './approval.js';
import type { CommonFlags } from './commands.js';
import { printJson } from './json.js';
import { withService } from './service.js';

/** Ctrl-C only leaves, and with no terminal an approval stays open: the job may be someone else's. */
export function watch(id: string, flags: CommonFlags): Promise<number> {
  return withService(flags, async ({ client, patientClient }) => {
    await client.jobs.get(id);
    const render = createRenderer((text) => process.stdout.write(text));
    const show = (event: JobEvent): void => {
      render(event);
      if (event.type === 'action.required' && !(canAsk() && event.data.type === 'approval'))
        note(`${event.data.name} needs an answer (${event.data.id}).`);
    };
    const { status } = await patientClient.jobs.follow(id, {
      onEvent: flags.json ? printJson : show,
      onApproval: canAsk() ? askApproval : undefined,
    });
    return status === 'completed' ? 0 : 1;
  });
}
