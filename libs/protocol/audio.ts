// What a recorder needs beside `Files`. Only an `Errand` in this process has it.
import { z } from 'zod';
import type { Abortable } from './errand.js';

/** Gives the code without its region, and undefined for an empty text. */
export const SpokenLanguage = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^([a-z]{2,3}(-\w{1,20})?)?$/, 'must be a code such as en or fr')
  .transform((code) => code.split('-')[0] || undefined);

export interface AppendOptions extends Abortable {
  /** Where in the file the bytes belong. Those that it has already are not added again. */
  offset?: number;
  /** An append that would make the file larger is refused whole. */
  maxSize: number;
}

export interface TranscribeOptions extends Abortable {
  language?: string;
  /** Called as each part of the recording is begun. The first is 1. */
  onProgress: (part: number, total: number) => void;
}

/** Gives the speech in a file of a session, as `transcribe_audio` does. */
export type TranscribeFile = (
  session: string,
  path: string,
  options: TranscribeOptions,
) => Promise<string>;
