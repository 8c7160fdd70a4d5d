// The process that parses one .msg file, given as its standard input.
import { readFileSync } from 'node:fs';
import type { ParserReply } from '../mail.js';
import { parseMail, UnreadableError } from './message.js';

function reply(wanted: string | undefined): ParserReply {
  try {
    const isWanted = (number: number): boolean => wanted === 'all' || wanted === String(number);
    return { mail: parseMail(readFileSync(0), isWanted) };
  } catch (error) {
    return { problem: error instanceof UnreadableError ? error.message : 'it is damaged' };
  }
}

process.send?.(reply(process.argv[2]));
