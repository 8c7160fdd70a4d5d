import { signal } from '@preact/signals';
import { X } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { classes } from '../lib/classes.js';
import { Button, IconButton } from './button.js';
import { t } from './texts.js';

interface DialogProps {
  title: string;
  onClose: () => void;
  /** Runs on Enter, and for a button with `type="submit"`. */
  onSubmit?: () => void;
  /** The buttons at the bottom. */
  actions?: ComponentChildren;
  wide?: boolean;
  children: ComponentChildren;
}

/** A modal dialog, which is open for as long as it is drawn. */
export function Dialog({ title, onClose, onSubmit, actions, wide, children }: DialogProps): VNode {
  const id = useId();
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    dialog.current?.querySelector<HTMLElement>('[autofocus], input, textarea, select')?.focus();
    return () => queueMicrotask(() => opener instanceof HTMLElement && opener.focus());
  }, []);
  return (
    <dialog
      ref={dialog}
      class={classes('dialog', wide && 'wide')}
      aria-labelledby={id}
      onClose={onClose}
    >
      <form
        onSubmit={(event) => {
          event.preventDefault();
          onSubmit?.();
        }}
      >
        <div class="dialog-head">
          <h2 id={id}>{title}</h2>
          <IconButton icon={X} label={t.close} small onClick={onClose} />
        </div>
        <div class="dialog-body stack">{children}</div>
        {actions && <div class="dialog-actions">{actions}</div>}
      </form>
    </dialog>
  );
}

interface Question {
  title: string;
  text: string;
  /** The label of the button that says yes, such as `Delete`. */
  action: string;
}

const asked = signal<Question & { answer: (yes: boolean) => void }>();

/** Asks before something that cannot be undone. */
export function confirm(question: Question): Promise<boolean> {
  asked.peek()?.answer(false);
  return new Promise((resolve) => {
    const answer = (yes: boolean): void => {
      asked.value = undefined;
      resolve(yes);
    };
    asked.value = { ...question, answer };
  });
}

/** Where `confirm` appears. The shell draws it once. */
export function Confirmation(): VNode | null {
  if (!asked.value) return null;
  const { title, text, action, answer } = asked.value;
  return (
    <Dialog
      title={title}
      onClose={() => answer(false)}
      actions={
        <>
          <Button autofocus onClick={() => answer(false)}>
            {t.cancel}
          </Button>
          <Button variant="danger" onClick={() => answer(true)}>
            {action}
          </Button>
        </>
      }
    >
      <p>{text}</p>
    </Dialog>
  );
}
