// Has a release store a login to WeChat, and the journal of a Telegram chat that has been asked a question.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../support/basics.js';
import { startTelegram } from '../support/channels/telegram.js';
import { DIGITS, WeChat } from '../support/channels/wechat.js';
import { redisClient } from '../support/redis.js';
import type { Stack } from '../support/stack.js';
import { CHAT, CONFIG, describeTelegram } from './scenes.js';

/** It needs a running worker, and gives the id of the job that waits for the chat's answer. */
export async function storeChannelData(stack: Stack): Promise<string> {
  const [telegram, wechat] = await Promise.all([startTelegram(), WeChat.start()]);
  const bot = telegram.addBot();
  const channels = {
    tg: describeTelegram(telegram.url, bot.token),
    wx: { type: 'wechat', api_url: wechat.url, key: 'admin', allow: [] },
  };
  writeFileSync(join(stack.folder, 'errand.yaml'), JSON.stringify({ ...CONFIG, channels }));
  const login = await stack.start('channel login wx', {}, DIGITS).outcome();
  if (login.code !== 0) throw new Error(`WeChat was not linked: ${login.stderr}`);

  bot.write(CHAT.user, CHAT.prompt);
  const redis = redisClient(stack.redisUrl);
  return until(async () => {
    const record = await redis.hget('errand:channel:tg:journal', `chat:${CHAT.user}`);
    return /"(job_\w+)".*"question"/.exec(record ?? '')?.[1];
  });
}
