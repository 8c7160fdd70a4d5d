import type { TranscribeFile } from '#protocol';
import { requireTranscriptionRight } from '#runtime';
import { findSession, requestTranscription } from '#store';
import { toRefusal } from '#workspace';
import type { JobsOptions } from './accept.js';
import type { Scope } from './scope.js';

export function openTranscriber(
  { store, config, disk }: JobsOptions,
  scope: Scope,
): TranscribeFile {
  return async (name, path, options) => {
    const key = await scope.toCreate();
    requireTranscriptionRight(config, key);
    // The parts need room, and on a full disk a worker could not even write its refusal.
    const limit = await disk.check(key.name);
    if (limit) throw toRefusal(limit);
    const session = await findSession(store, key.name, name);
    return requestTranscription(store, { ...session, key: key.name }, path, options);
  };
}
