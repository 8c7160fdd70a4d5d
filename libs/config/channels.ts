// The section `channels` of the config file.
import { z } from 'zod';
import { HttpUrl, KeyName, ModelName } from '#protocol';
import { Switch } from './scalars.js';

const MAX_CHANNELS = 100;
const MAX_SENDERS = 10_000;

function senders(id: RegExp, rule: string): z.ZodType<string[]> {
  const error = "must list the ids of the senders to serve, or be '*' for anyone";
  return z.preprocess(
    (given) => (given === undefined ? given : [given].flat().map(String)),
    z.array(z.string().regex(id, rule), { error }).max(MAX_SENDERS),
  );
}

const ProxyUrl = z.url({
  protocol: /^(https?|socks5)$/,
  error: 'must be like http://user:password@host:port, or socks5://host:port',
});

const shared = {
  key: KeyName,
  agent: KeyName.optional(),
  model: ModelName.optional(),
  think: Switch.optional(),
  api_url: HttpUrl.transform((url) => url.replace(/\/+$/, '')).optional(),
  proxy: ProxyUrl.optional(),
};

const ChannelSettings = z.discriminatedUnion(
  'type',
  [
    z.strictObject({
      type: z.literal('telegram'),
      token: z.string().regex(/^\d+:[\w-]+$/, "must be a bot's token, such as 123456:ABC-def"),
      allow: senders(
        /^(\*|\d+)$/,
        "must be a user's number, which the bot tells a stranger, or '*'",
      ),
      ...shared,
    }),
    z.strictObject({
      type: z.literal('wechat'),
      allow: senders(/^\S+$/, "must be a user's id, owner or '*'"),
      ...shared,
    }),
  ],
  { error: 'must be telegram or wechat' },
);
export type ChannelSettings = z.infer<typeof ChannelSettings>;

export const ChannelsSection = z.record(KeyName, ChannelSettings).superRefine((all, context) => {
  const refuse = (path: string[], message: string): void =>
    context.addIssue({ code: 'custom', path, message });
  const entries = Object.entries(all);
  if (entries.length > MAX_CHANNELS) refuse([], `must have at most ${MAX_CHANNELS} channels`);
  const users = new Map<string, string>();
  for (const [name, channel] of entries) {
    // A group's id starts with a dash, so `a` and `a-` could name the same session.
    if (name.endsWith('-')) refuse([name], 'must not end with "-"');
    if (channel.type !== 'telegram') continue;
    const other = users.get(channel.token);
    if (other) refuse([name, 'token'], `is also that of ${other}, and a bot can have one channel`);
    users.set(channel.token, name);
  }
});
