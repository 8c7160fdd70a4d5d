// Records the microphone, and uploads it as it goes, so that a closed tab loses 30 seconds at most.

const TYPES = ['audio/webm;codecs=opus', 'audio/mp4', 'audio/ogg;codecs=opus'];
const BITS_PER_SECOND = 32_000;
const CHUNK_MS = 30_000;

export interface StoredAudio {
  id: string;
  path: string;
}

export interface AudioUploads {
  start(type: string): Promise<StoredAudio>;
  /** `offset` is the number of bytes sent before, which makes a repeat harmless. */
  append(id: string, chunk: Blob, offset: number): Promise<void>;
}

export interface Recording extends StoredAudio {
  stop(): void;
  /** Settles once all is uploaded. A failed upload stops the recording, and rejects this. */
  uploaded: Promise<void>;
}

/** Browsers give no microphone to a page over plain HTTP, unless it is on localhost. */
export function canRecord(): boolean {
  return 'MediaRecorder' in globalThis && 'mediaDevices' in navigator;
}

export async function startRecording(uploads: AudioUploads): Promise<Recording> {
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
  const release = (): void => stream.getTracks().forEach((track) => track.stop());
  try {
    const mimeType = TYPES.find((type) => MediaRecorder.isTypeSupported(type)) ?? 'audio/webm';
    const recorder = new MediaRecorder(stream, { mimeType, audioBitsPerSecond: BITS_PER_SECOND });
    const audio = await uploads.start(mimeType);
    const uploaded = uploadChunks(recorder, audio.id, uploads).finally(release);
    recorder.start(CHUNK_MS);
    return { ...audio, uploaded, stop: () => (recorder.stop(), release()) };
  } catch (error) {
    release();
    throw error;
  }
}

function uploadChunks(recorder: MediaRecorder, id: string, uploads: AudioUploads): Promise<void> {
  return new Promise((resolve, reject) => {
    let sent = Promise.resolve(0);
    recorder.addEventListener('dataavailable', ({ data }) => {
      sent = sent.then(async (offset) => {
        if (data.size > 0) await uploads.append(id, data, offset);
        return offset + data.size;
      });
      sent.catch(reject);
    });
    recorder.addEventListener('stop', () => void sent.then(() => resolve(), reject));
  });
}
