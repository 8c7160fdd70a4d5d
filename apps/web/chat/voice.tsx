// The microphone's button, and the card that follows a recording through to its text.
import { type Signal, useSignal } from '@preact/signals';
import { Mic, Square, X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { z } from 'zod';
import { now } from '../lib/format.js';
import { storedSignal } from '../lib/stored.js';
import { Button, describeError, IconButton, Notice, Select, Spinner } from '../ui/index.js';
import { openUploads, transcribe, type Transcript } from './audio-api.js';
import type { Conversation } from './conversation.js';
import type { Draft } from './draft.js';
import { canRecord, type Recording, startRecording, type StoredAudio } from './recorder.js';
import { t } from './texts.js';

const Spoken = z.enum(['fr', 'en', 'auto']);
const spoken = storedSignal(
  'spoken',
  Spoken,
  Spoken.safeParse(navigator.language.slice(0, 2)).data ?? 'auto',
);

type VoiceState =
  | { name: 'idle' | 'starting' }
  | { name: 'recording'; recording: Recording; since: number }
  | { name: 'transcribing'; part?: number; total?: number }
  | { name: 'done'; transcript: Transcript }
  | { name: 'failed'; error: unknown; audio?: StoredAudio };

export interface Voice {
  state: Signal<VoiceState>;
  record(): Promise<void>;
  transcribe(audio: StoredAudio): Promise<void>;
}

export function useVoice(conversation: Conversation): Voice {
  const state = useSignal<VoiceState>({ name: 'idle' });
  const session = conversation.name;
  // Leaving the page turns the microphone off, even one that the browser grants only afterwards.
  useEffect(
    () => () => void state.subscribe((last) => last.name === 'recording' && last.recording.stop()),
    [],
  );

  const voice: Voice = {
    state,
    async record() {
      state.value = { name: 'starting' };
      let recording: Recording | undefined;
      try {
        const uploads = openUploads(session);
        recording = await startRecording({
          ...uploads,
          start: (type) => conversation.begin(t.voice.title).then(() => uploads.start(type)),
        });
        state.value = { name: 'recording', recording, since: Date.now() };
        await recording.uploaded;
        await voice.transcribe(recording);
      } catch (error) {
        state.value = { name: 'failed', error, audio: recording };
      }
    },
    async transcribe(audio) {
      state.value = { name: 'transcribing' };
      const query = { session, ...(spoken.value !== 'auto' && { lang: spoken.value }) };
      state.value = await transcribe(audio.id, query, (part, total) => {
        state.value = { name: 'transcribing', part, total };
      }).then(
        (transcript): VoiceState => ({ name: 'done', transcript }),
        (error: unknown): VoiceState => ({ name: 'failed', error, audio }),
      );
    },
  };
  return voice;
}

export function VoiceButton({ voice }: { voice: Voice }): VNode | null {
  if (!canRecord()) return null;
  const state = voice.state.value;
  const isBusy = state.name === 'starting' || state.name === 'transcribing';
  const options = Spoken.options.map((value) => ({
    value,
    label: value === 'auto' ? 'Auto' : value.toUpperCase(),
  }));
  return (
    <div class="voice-controls">
      <Select
        aria-label={t.voice.language}
        value={spoken.value}
        options={options}
        onValue={(value) => (spoken.value = value)}
      />
      {state.name === 'recording' ? (
        <Button variant="danger" icon={Square} onClick={() => state.recording.stop()}>
          <span class="visually-hidden">{t.voice.stop}</span>
          <Timer since={state.since} />
        </Button>
      ) : (
        <IconButton
          icon={Mic}
          label={t.voice.record}
          busy={isBusy}
          onClick={() => isBusy || void voice.record()}
        />
      )}
    </div>
  );
}

function Timer({ since }: { since: number }): VNode {
  const seconds = Math.floor((now() - since) / 1000);
  const parts = [Math.floor(seconds / 60), seconds % 60];
  return (
    <span class="numeric" role="timer">
      {parts.map((part) => String(part).padStart(2, '0')).join(':')}
    </span>
  );
}

interface VoiceCardProps {
  voice: Voice;
  draft: Draft;
  /** Is called once the text has gone to the draft. */
  onUsed: () => void;
}

export function VoiceCard({ voice, draft, onUsed }: VoiceCardProps): VNode | null {
  const state = voice.state.value;
  const close = (): void => void (voice.state.value = { name: 'idle' });
  const dismiss = <IconButton small icon={X} label={t.dismiss} onClick={close} />;
  if (state.name === 'transcribing') {
    return (
      <p class="row muted" role="status">
        <Spinner />
        {state.part && state.total ? t.voice.part(state.part, state.total) : t.voice.transcribing}
      </p>
    );
  }
  if (state.name === 'failed') {
    const { error, audio } = state;
    return (
      <Notice tone="danger" title={describeVoiceError(error)} action={dismiss}>
        {audio && (
          <div class="row">
            {t.voice.keptIn(audio.path)}
            <Button small onClick={() => void voice.transcribe(audio)}>
              {t.voice.again}
            </Button>
          </div>
        )}
      </Notice>
    );
  }
  if (state.name !== 'done') return null;

  const { text, path } = state.transcript;
  function use(as: 'instruction' | 'file'): void {
    if (as === 'file') draft.add({ type: 'text', name: path.split('/').at(-1) ?? path, path });
    else draft.text.value = [draft.text.peek(), text].filter(Boolean).join('\n\n');
    close();
    onUsed();
  }
  return (
    <section class="voice-card stack" aria-label={t.voice.transcript}>
      <div class="row muted small-text">
        <span class="grow truncate">
          {t.voice.words(text.match(/\S+/g)?.length ?? 0)} · {path}
        </span>
        {dismiss}
      </div>
      <p class="plain-text" tabIndex={0}>
        {text}
      </p>
      <div class="row">
        <Button small variant="primary" onClick={() => use('instruction')}>
          {t.voice.useAsInstruction}
        </Button>
        <Button small onClick={() => use('file')}>
          {t.voice.keepAsText}
        </Button>
      </div>
    </section>
  );
}

function describeVoiceError(error: unknown): string {
  const name = error instanceof DOMException ? error.name : '';
  if (name === 'NotAllowedError') return t.voice.notAllowed;
  return name === 'NotFoundError' ? t.voice.noMicrophone : describeError(error);
}
