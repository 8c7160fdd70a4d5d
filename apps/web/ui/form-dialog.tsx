import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { ErrandError } from '#protocol';
import { useTask } from '../lib/load.js';
import { Button } from './button.js';
import { Dialog } from './dialog.js';
import { Notice } from './states.js';
import { t } from './texts.js';
import { describeError } from './toast.js';

interface FormDialogProps {
  title: string;
  /** The label of the button that submits. */
  action: string;
  /** The request's fields that have a control. A refusal of any other is shown below the form. */
  fields: readonly string[];
  submit: () => Promise<void>;
  onClose: () => void;
  wide?: boolean;
  children: (errorOf: (field: string) => string | undefined) => ComponentChildren;
}

/** A dialog that sends a request, and shows the server's refusal beside the field that it names. */
export function FormDialog({
  action,
  fields,
  submit,
  children,
  ...dialog
}: FormDialogProps): VNode {
  const [error, setError] = useState<unknown>();
  const task = useTask(() => {
    setError(undefined);
    return submit();
  }, setError);
  const blamed = fields.find((field) => error instanceof ErrandError && error.param === field);
  const errorOf = (field: string): string | undefined =>
    field === blamed ? describeError(error).replace(`${field}: `, '') : undefined;
  return (
    <Dialog
      {...dialog}
      onSubmit={task.run}
      actions={
        <>
          <Button onClick={dialog.onClose}>{t.cancel}</Button>
          <Button type="submit" variant="primary" busy={task.isBusy}>
            {action}
          </Button>
        </>
      }
    >
      {children(errorOf)}
      {error !== undefined && !blamed && <Notice tone="danger">{describeError(error)}</Notice>}
    </Dialog>
  );
}
