// What a chat is shown of a job. The same job always gives the same posts, so they can be counted off.
import { stringifyJson } from '#base';
import type { ChildAction } from '#protocol';
import { plainText, renderMarkdown, type RichText } from './markup.js';
import { splitText } from './split.js';
import { NOTICES } from './texts.js';
import type { Post, Transport } from './transport.js';

/** A longer text would flood the chat, so it goes as a file. */
const MAX_INLINE_CHARS = 24_000;

/** Characters that could hide a part of a command from the person who approves it. */
const INVISIBLE = /[^\P{C}\n\t]/gu;

function toPosts(text: RichText, { maxChars }: Transport): Extract<Post, { kind: 'text' }>[] {
  return splitText(text, maxChars).map((part) => ({ ...part, kind: 'text' }));
}

function toFile(name: string, text: string): Post {
  return { kind: 'file', name, bytes: Buffer.from(text) };
}

/** One message at most, with no markup. */
export function noticePost(text: string, { maxChars }: Transport): Post {
  const cut = text.length > maxChars ? `${text.slice(0, maxChars - 1)}…` : text;
  return { ...plainText(cut), kind: 'text' };
}

export function answerPosts(markdown: string, transport: Transport): Post[] {
  const posts = toPosts(renderMarkdown(markdown.slice(0, MAX_INLINE_CHARS)), transport);
  if (markdown.length <= MAX_INLINE_CHARS) return posts;
  return [...posts.slice(0, 1), toFile('answer.md', markdown)];
}

/** Shows all of a call's arguments, and not only its subject, which is cut short. */
export function questionPosts(action: ChildAction, transport: Transport): Post[] {
  const details = Object.entries(action.arguments)
    .map(([name, value]) => `${name}: ${typeof value === 'string' ? value : stringifyJson(value)}`)
    .join('\n')
    .replace(INVISIBLE, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
  const head = `${NOTICES.question(action.name)}\n`;
  const tail = transport.acknowledge ? '' : `\n\n${NOTICES.howToAnswer}`;
  const isLong = head.length + details.length + tail.length > transport.maxChars;
  const body = isLong ? NOTICES.questionInFile : details;
  const end = head.length + body.length;
  const marks: RichText['marks'] =
    isLong || !body ? [] : [{ style: 'pre', start: head.length, end }];
  return [
    ...(isLong ? [toFile('arguments.txt', details)] : []),
    { kind: 'text', text: head + body + tail, marks, action: action.id },
  ];
}
