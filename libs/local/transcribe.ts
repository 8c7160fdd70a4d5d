import { errorMessage } from '#base';
import { Refusal, type TranscribeFile } from '#protocol';
import { requireTranscriptionRight, type Services, transcribeRecording } from '#runtime';
import { UNGUARDED } from '#workspace';
import type { SessionTable } from './sessions.js';

export function serveTranscriber(
  services: Services,
  sessions: SessionTable,
  closing: AbortSignal,
): TranscribeFile {
  return async (session, path, { language, onProgress, signal: given = closing }) => {
    requireTranscriptionRight(services.config, {});
    const { folders } = sessions.find(session);
    const signal = AbortSignal.any([given, closing]);
    const onPart = (heard: string[], total: number): void => onProgress(heard.length + 1, total);
    const request = { folders, path, language, onPart, signal };
    return transcribeRecording({ ...services, disk: UNGUARDED }, request).catch(
      (error: unknown) => {
        given.throwIfAborted();
        throw new Refusal('conflict', errorMessage(error));
      },
    );
  };
}
