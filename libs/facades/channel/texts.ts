// What a channel says by itself: to the people in a chat, and to the model.
import type { Decision } from './transport.js';

export const NOTICES = {
  help: [
    'Send me a message, a picture, a file or a voice note. What you send while I work reaches me before my next step.',
    '',
    '/stop stops the work.',
    '/new forgets this conversation, and keeps its files.',
  ].join('\n'),
  stranger: (id: string): string => `Your id is ${id}.`,
  overloaded: 'Too many messages are waiting, so the latest were not read. Send them again later.',
  unreadable: 'I can read text, pictures, files and voice notes, but not this.',
  refused: (why: string): string => `Sorry, I could not take that message. ${why}`,
  unexplained: "The server's log has the cause.",
  cleared: 'This is a new conversation.',
  nothingToStop: 'Nothing is running.',
  stopped: 'Stopped.',
  done: 'Done.',
  failed: (why: string): string => `Sorry, that failed. ${why}`,
  unread: 'I did not get to what you sent meanwhile. Send it again if it still matters.',
  lostAnswer: (job: string): string => `Sorry, the answer of ${job} could not be read.`,
  unsent: (name: string): string => `Sorry, ${name} could not be sent.`,
  morePictures: (count: number): string => `${count} more pictures are in the workspace.`,
  question: (tool: string): string => `May I use ${tool}?`,
  questionInFile: 'Its arguments are in the file above.',
  howToAnswer: 'Answer /yes, /no, or /always for the rest of this chat.',
  nothingToAnswer: 'That question is not open.',
};

export const DECIDED: Record<Decision, string> = {
  allow: 'Allowed.',
  allow_always: 'Allowed, for the rest of this chat.',
  reject: 'Refused.',
};

export const PROMPTS = {
  instructions:
    'The user writes from a chat app. Pictures that you save in the workspace are sent to them with your answer.',
  quote: (text: string): string => `[In reply to: ${text}]`,
  picture: (path: string): string => `[Attached picture: ${path}]`,
  file: (path: string): string => `[Attached file: ${path}]`,
  voice: (words: string): string => `[Voice note] ${words}`,
  unheardVoice: (path: string, why: string): string =>
    `[Voice note in ${path}, which could not be transcribed: ${why}]`,
};
