import { Command } from 'commander';

const OWN_FLAG = /^-(acp$|config(=|$))/;

export function isAcpCommand(args: string[]): boolean {
  const flags = args.map(withTwoDashes);
  return (
    flags[0] === '--acp' || (flags[0]?.startsWith('--config') === true && flags.includes('--acp'))
  );
}

/** `errand -acp -config FILE`. Gives the exit code. */
export async function runAcp(args: string[], version: string): Promise<number> {
  const { config, sandbox } = new Command('errand')
    .description('An ACP agent on standard input and output. The flags also take one dash.')
    .option('--acp')
    .option('--config <file>', 'the agent file')
    .option('--sandbox <mode>', 'bwrap or none (none)')
    .exitOverride()
    .parse(args.map(withTwoDashes), { from: 'user' })
    .opts<{ config?: string; sandbox?: string }>();
  return (await import('./agent.js')).serveAcp({ agentFile: config, sandbox, version });
}

function withTwoDashes(word: string): string {
  return OWN_FLAG.test(word) || word === '-sandbox' ? `-${word}` : word;
}
