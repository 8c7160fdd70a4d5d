import './composer.css';
import { ArrowUp, FileText, Paperclip, Square, X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { ErrandError } from '#protocol';
import { useTask } from '../lib/load.js';
import { describeError, IconButton, Notice } from '../ui/index.js';
import type { Conversation } from './conversation.js';
import type { Draft } from './draft.js';
import { type TermsControl, TermsMenus } from './terms.js';
import { t } from './texts.js';
import { useVoice, VoiceButton, VoiceCard } from './voice.js';

interface ComposerProps {
  conversation: Conversation;
  draft: Draft;
  control: TermsControl;
  /** Sees the text before it is sent, and gives true if it has dealt with it. */
  runCommand?: (text: string) => boolean;
}

/** Where a message is written. Give it a `key` for each conversation, so that a recording ends with it. */
export function Composer({ conversation, draft, control, runCommand }: ComposerProps): VNode {
  const input = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const voice = useVoice(conversation);
  const isBusy = conversation.isBusy.value || draft.outbox.value.length > 0;
  const stop = useTask(() => draft.settled().then(() => conversation.stop()));
  const focus = (): void => input.current?.focus();

  // On a phone, the focus would bring up a keyboard that covers the conversation.
  useEffect(() => {
    if (matchMedia('(pointer: fine)').matches) focus();
  }, []);
  useLayoutEffect(() => fitHeight(input.current), [draft.text.value]);
  useEffect(() => {
    function stopOnEscape(event: KeyboardEvent): void {
      const isInField = event.target instanceof HTMLInputElement;
      const isForOther = event.isComposing || isInField || document.querySelector('dialog[open]');
      if (event.key === 'Escape' && !event.defaultPrevented && !isForOther) stop.run();
    }
    addEventListener('keydown', stopOnEscape);
    return () => removeEventListener('keydown', stopOnEscape);
  }, []);

  function send(interrupt = false): void {
    if (runCommand?.(draft.text.peek().trim())) draft.take();
    else void draft.send(conversation, control.terms, interrupt);
    focus();
  }

  // Stop takes the place of Send, so the second half of a double click on Send lands here.
  function onStopClick({ detail: clicks }: MouseEvent): void {
    if (clicks < 2) stop.run();
    focus();
  }

  function onKeyDown(event: KeyboardEvent & { currentTarget: HTMLTextAreaElement }): void {
    if (event.isComposing || event.shiftKey || event.altKey) return;
    const { value, selectionStart, selectionEnd } = event.currentTarget;
    // The arrows move the caret while it has somewhere to go in what the person has typed.
    const isWhole = draft.isRecalled;
    if (event.key === 'Enter') {
      event.preventDefault();
      send(event.ctrlKey || event.metaKey);
    } else if (event.key === 'ArrowUp' && (isWhole || selectionEnd === 0)) {
      if (draft.recall(1)) event.preventDefault();
    } else if (event.key === 'ArrowDown' && (isWhole || selectionStart === value.length)) {
      if (draft.recall(-1)) event.preventDefault();
    }
  }

  function onPaste(event: ClipboardEvent): void {
    const { files = [], types = [] } = event.clipboardData ?? {};
    // A spreadsheet's cells come both as text and as a picture, and the text is what was meant.
    if (files.length === 0 || (types.includes('text/html') && types.includes('text/plain'))) return;
    event.preventDefault();
    draft.attach(files);
  }

  return (
    <div class="composer-area stack">
      <VoiceCard voice={voice} draft={draft} onUsed={focus} />
      <Refusal draft={draft} />
      <div class="composer">
        <Attachments draft={draft} onRemoved={focus} />
        <textarea
          ref={input}
          rows={1}
          aria-label={t.message}
          placeholder={isBusy ? t.steerPlaceholder : t.placeholder}
          enterkeyhint="send"
          value={draft.text.value}
          onInput={(event) => (draft.text.value = event.currentTarget.value)}
          onKeyDown={onKeyDown}
          onPaste={onPaste}
        />
        <div class="composer-tools">
          <IconButton icon={Paperclip} label={t.attach} onClick={() => picker.current?.click()} />
          <input
            ref={picker}
            type="file"
            multiple
            hidden
            onChange={({ currentTarget }) => {
              draft.attach(currentTarget.files ?? []);
              currentTarget.value = '';
            }}
          />
          <TermsMenus {...control} />
          <VoiceButton voice={voice} />
          {isBusy && (
            <IconButton
              variant="default"
              class="composer-stop"
              icon={Square}
              label={t.stop}
              busy={stop.isBusy}
              onClick={onStopClick}
            />
          )}
          {!(isBusy && draft.isEmpty) && (
            <IconButton
              variant="primary"
              icon={ArrowUp}
              label={t.send}
              disabled={draft.isEmpty}
              onClick={() => send()}
            />
          )}
        </div>
      </div>
    </div>
  );
}

function fitHeight(input: HTMLTextAreaElement | null): void {
  if (!input) return;
  input.style.height = 'auto';
  input.style.height = `${input.scrollHeight}px`;
}

function Refusal({ draft }: { draft: Draft }): VNode | null {
  const error = draft.error.value;
  if (error === undefined) return null;
  const status = error instanceof ErrandError ? error.status : undefined;
  const close = (): void => void (draft.error.value = undefined);
  return (
    <Notice
      tone="danger"
      title={status && t.refused(status)}
      action={<IconButton small icon={X} label={t.dismiss} onClick={close} />}
    >
      {describeError(error)}
    </Notice>
  );
}

function Attachments({ draft, onRemoved }: { draft: Draft; onRemoved: () => void }): VNode | null {
  const attachments = draft.attachments.value;
  if (attachments.length === 0) return null;
  return (
    <ul class="attachments" aria-label={t.attachments}>
      {attachments.map((one) => (
        <li>
          {one.type === 'image' ? <img src={one.url} alt="" /> : <FileText aria-hidden />}
          <span class="truncate">{one.name}</span>
          <IconButton
            small
            icon={X}
            label={t.remove(one.name)}
            onClick={() => (draft.remove(one), onRemoved())}
          />
        </li>
      ))}
    </ul>
  );
}
