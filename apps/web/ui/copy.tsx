import { Check, Copy } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useTask } from '../lib/load.js';
import { IconButton } from './button.js';
import { t } from './texts.js';

const CONFIRM_MS = 1500;

export async function copyText(text: string): Promise<void> {
  if (isSecureContext) return navigator.clipboard.writeText(text);
  // A page that is served by plain HTTP from another machine has only the older way.
  const fill = (event: ClipboardEvent): void => {
    event.clipboardData?.setData('text/plain', text);
    event.preventDefault();
  };
  document.addEventListener('copy', fill);
  const isCopied = document.execCommand('copy');
  document.removeEventListener('copy', fill);
  if (!isCopied) throw new Error(t.copyFailed);
}

interface CopyButtonProps {
  text: string | (() => string);
  label?: string;
  autofocus?: boolean;
}

export function CopyButton({ text, label, autofocus }: CopyButtonProps): VNode {
  const [isCopied, setCopied] = useState(false);
  const copy = useTask(async () => {
    await copyText(typeof text === 'string' ? text : text());
    setCopied(true);
    setTimeout(() => setCopied(false), CONFIRM_MS);
  });
  return (
    <IconButton
      small
      autofocus={autofocus}
      icon={isCopied ? Check : Copy}
      label={isCopied ? t.copied : (label ?? t.copy)}
      onClick={() => copy.run()}
    />
  );
}
