// The section `channels`.
import { z } from 'zod';
import { ChannelsSection } from '#config';
import { type Installation, parseEntry } from './installation.js';
import type { Report } from './report.js';
import { commentOut, secretLine, section, takeName, toYaml } from './yaml.js';

/** Stands in for the encrypted token while the other fields are checked. */
const ANY_TOKEN = '1:a';

const Channel = z.object({
  name: z.string(),
  status: z.string().default('active'),
  path: z.string().default(''),
  config: z
    .object({
      model: z
        .string()
        .optional()
        .transform((name) => (name && name !== 'default' ? name : undefined)),
      think: z.boolean().optional(),
      proxy: z.string().optional(),
      ilink_base: z.string().optional(),
    })
    .prefault({}),
});
type Channel = z.infer<typeof Channel>;

/** The channels whose bots errand takes the place of. */
export function listBots({ settings }: Installation): Channel[] {
  return settings.channels.flatMap((entry) => Channel.safeParse(entry).data ?? []).filter(findType);
}

export function convertChannels({ settings }: Installation, key: string, report: Report): string[] {
  const taken = new Set<string>();
  const lines = settings.channels.flatMap((entry, index) => {
    const given = Channel.pick({ name: true }).safeParse(entry).data?.name;
    const convert = (): string[] => convertChannel(parseEntry(Channel, entry), key, taken, report);
    return report.attempt(`The channel ${given ?? index + 1}`, convert) ?? [];
  });
  return section('channels', lines);
}

function convertChannel(
  channel: Channel,
  key: string,
  taken: Set<string>,
  report: Report,
): string[] {
  const { model, think, proxy, ilink_base } = channel.config;
  const type = findType(channel);
  if (!type)
    throw new Error(
      'errand runs only Telegram and WeChat. A bot of your own can post to /api/input',
    );
  const name = takeName(channel.name, type, taken);
  const fields = {
    type,
    key,
    allow: type === 'wechat' ? ['owner'] : [],
    model,
    think,
    proxy: proxy || undefined,
    api_url: type === 'wechat' ? ilink_base || undefined : undefined,
  };
  const token = type === 'telegram' ? { token: ANY_TOKEN } : {};
  parseEntry(ChannelsSection, { [name]: { ...fields, ...token } });
  const lines = toYaml({ [name]: fields }, 1);
  const enable = `remove the # before the lines of ${name} in errand.yaml`;

  if (type === 'telegram') {
    report.imported.push(`The channel ${name}, switched off until it has its token`);
    report.leaveOut(
      `The token of ${channel.name}`,
      `run \`errand secret set ${name}-token\`, and ${enable}. Then write to the bot, which tells you the id to put in \`allow\``,
    );
    return commentOut([...lines, secretLine('token', `${name}-token`)]);
  }
  const isActive = channel.status === 'active';
  report.imported.push(`The channel ${name}${isActive ? '' : ', switched off as it was'}`);
  report.leaveOut(
    `The login of ${channel.name}`,
    `${isActive ? '' : `${enable}, and `}run \`errand channel login ${name}\``,
  );
  return isActive ? lines : commentOut(lines);
}

function findType({ name, path, config }: Channel): 'telegram' | 'wechat' | undefined {
  if (path.endsWith('tg_bot.py') || /^telegram$/i.test(name)) return 'telegram';
  if (path.endsWith('wx_bot.py') || /^wechat$/i.test(name) || config.ilink_base) return 'wechat';
  return undefined;
}
