// `errand status`: how a running service is doing.
import type { ServiceStatus } from '#protocol';
import type { ClientFlags } from '../program.js';
import { printJson, printTable, warn } from '../terminal/output.js';
import { withService } from './with-service.js';

const UNKNOWN = 'unknown while Redis is away';

export function showStatus(flags: ClientFlags): Promise<void> {
  return withService(flags, async (service) => {
    const status = await service.status();
    if (flags.json) return printJson(status);
    printTable(toRows(status));
    for (const warning of status.redis.warnings) warn(warning);
    for (const { name, problem } of status.channels ?? [])
      if (problem) warn(`The channel ${name} is not working. ${problem}`);
    warnOfBrokenConfig(status);
  });
}

export function warnOfBrokenConfig({ config_error: problem }: ServiceStatus): void {
  if (problem) warn(`The last edit to the config file is not in force. ${problem}`);
}

function toRows({ workers, jobs, providers, channels, redis, disk }: ServiceStatus): string[][] {
  const counts = jobs && Object.entries(jobs);
  return [
    ['workers', list(workers?.map(({ name, slots }) => `${name} (${slots} slots)`))],
    ['jobs', list(counts?.map(([status, count]) => `${count} ${status}`))],
    ['providers', list(providers?.map(({ name, down }) => (down ? `${name} (down)` : name)))],
    ...(channels?.length
      ? [['channels', list(channels.map(({ name, state }) => `${name} (${state})`))]]
      : []),
    ['redis', describeRedis(redis)],
    ['disk', `${disk.free_mb} MB free${disk.low ? ', and too full for writes' : ''}`],
  ];
}

function list(items: string[] | undefined): string {
  return items ? items.join(', ') || 'none' : UNKNOWN;
}

function describeRedis({ ready, used_mb: used, max_mb: max }: ServiceStatus['redis']): string {
  const state = ready ? 'ready' : 'not ready';
  if (used === null) return state;
  return `${state}, ${used}${max === null ? '' : ` of ${max}`} MB used`;
}
