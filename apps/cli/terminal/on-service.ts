import { SessionName } from '#protocol';
import { withService, wrongUsage } from '../commands/with-service.js';
import type { CsagentFlags } from '../program.js';
import { converse } from './conversation.js';
import type { TerminalHost } from './host.js';
import { note } from './output.js';

/** A conversation in a session of the service at `url`. */
export function talkOnService(url: string, flags: CsagentFlags): Promise<void> {
  return withService({ url }, async (service, patient) => {
    const { agent = 'default', dryRun } = flags;
    const [problem] = SessionName.optional().safeParse(flags.session).error?.issues ?? [];
    if (problem) throw wrongUsage(`--session ${problem.message}.`);
    const [me, details] = await Promise.all([service.me(), service.agent(agent)]);
    const host: TerminalHost = {
      errand: patient,
      jobFields: { agent: flags.agent, dry_run: dryRun },
      approvals: { yes: flags.yes ?? flags.autoApprove ?? false },
      place: `Service: ${new URL(url).origin}, as the key ${me.name}, with the agent ${agent}`,
      describeSession: (session) => `the session ${session}`,
      async describeModel(signal) {
        if (details.model !== null) return details.model;
        const names: string[] = [];
        for await (const { name } of service.models({ limit: 2, signal })) names.push(name);
        return (names.length === 1 && names[0]) || 'chosen by the service for each request';
      },
      setAside: async (session) => session && `--session ${session}`,
    };
    const { session } = await converse(host, flags);
    if (session !== flags.session && session !== undefined) {
      note(`To go on from here: --session ${session}`);
    }
  });
}
