import { fold, spaced, wordsOf } from './words.js';

/** The request in a long message comes before or after what was pasted, so only its ends are read. */
const CHARACTERS_READ_AT_EACH_END = 8192;

/** What routing reads of a message. Links are left out of all but `text`. */
export interface Message {
  text: string;
  chunks: string[];
  words: string[];
  spacedWords: string;
  /** Estimated from the ends of a long message. */
  wordCount: number;
  hasLink: boolean;
}

export function readMessage(whole: string): Message {
  const text = endsOf(whole);
  const allChunks = text.split(/\s+/);
  const chunks = allChunks.filter((chunk) => !chunk.includes('://'));
  const words = wordsOf(chunks.join(' '));
  return {
    text,
    chunks,
    words,
    spacedWords: spaced(words),
    wordCount:
      text === whole ? words.length : Math.round((words.length * whole.length) / text.length),
    hasLink: chunks.length < allChunks.length,
  };
}

/** A chunk cut in two is dropped: half a link would pass for a path, half a word for another. */
function endsOf(text: string): string {
  if (text.length <= 2 * CHARACTERS_READ_AT_EACH_END) return text;
  const head = text.slice(0, CHARACTERS_READ_AT_EACH_END);
  const tail = text.slice(-CHARACTERS_READ_AT_EACH_END);
  return `${/^.*\s/s.exec(head)?.[0] ?? head} ${/\s.*/s.exec(tail)?.[0] ?? tail}`;
}

export function isPath(chunk: string): boolean {
  const text = withoutPunctuation(chunk);
  if (text.includes('\\') || /^(\.\.?|~)\//.test(text)) return true;
  const segments = text.split('/');
  return segments.length > 2 && segments.some((segment) => /^\p{L}./u.test(segment));
}

/** The extension of `notes.md`, `main.py:42` or `main.py's`. Initials such as "D.C." have none. */
export function extensionOf(chunk: string): string | undefined {
  const text = withoutPunctuation(chunk);
  if (/^(\p{Lu}\.)+\p{Lu}$/u.test(text)) return undefined;
  return /[^.]\.([\p{L}\p{N}_-]+)(?::\d+)*(?:['’]s)?$/u.exec(fold(text))?.[1];
}

/** Leading dots stay, since they are part of `./run` and `../lib`. */
function withoutPunctuation(chunk: string): string {
  return /[\p{L}\p{N}_./\\~](?:.*[\p{L}\p{M}\p{N}_/\\])?/u.exec(chunk)?.[0] ?? '';
}
