import { signal } from '@preact/signals';
import { CircleAlert, CircleCheck, X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { errorMessage } from '#base';
import { hasCode } from '#protocol';
import { IconButton } from './button.js';
import { t } from './texts.js';

const SHOWN_MS = { success: 4000, danger: 12_000 };
const MAX_TOASTS = 3;

interface Toast {
  text: string;
  tone: keyof typeof SHOWN_MS;
}

const toasts = signal<Toast[]>([]);

function dismiss(gone: Toast): void {
  toasts.value = toasts.value.filter((other) => other !== gone);
}

export function toast(text: string, tone: Toast['tone'] = 'success'): void {
  const added = { text, tone };
  toasts.value = [...toasts.peek().filter((other) => other.text !== text), added].slice(
    -MAX_TOASTS,
  );
  setTimeout(() => dismiss(added), SHOWN_MS[tone]);
}

export function describeError(error: unknown): string {
  return hasCode(error, 'connection_failed') ? t.unreachable : errorMessage(error);
}

export function toastError(error: unknown): void {
  toast(describeError(error), 'danger');
}

/** Where toasts appear. The shell draws it once. */
export function Toasts(): VNode {
  const region = useRef<HTMLDivElement>(null);
  // What was shown last lies on top, so this puts a new toast above an open dialog.
  useLayoutEffect(() => {
    if (document.querySelector('dialog[open]')) region.current?.togglePopover(false);
    region.current?.togglePopover(true);
  }, [toasts.value]);
  return (
    <div ref={region} class="toasts" popover="manual" aria-live="polite">
      {toasts.value.map((one) => (
        <div key={one.text} class={`toast tone-${one.tone}`}>
          {one.tone === 'danger' ? <CircleAlert aria-hidden /> : <CircleCheck aria-hidden />}
          <span>{one.text}</span>
          <IconButton icon={X} label={t.close} small onClick={() => dismiss(one)} />
        </div>
      ))}
    </div>
  );
}
