import type { ComponentChildren, VNode } from 'preact';
import { useId } from 'preact/hooks';

/** What ties a control to its label, hint and error. Spread it on an input, select or textarea. */
export interface ControlProps {
  id: string;
  'aria-describedby': string | undefined;
  'aria-invalid': true | undefined;
}

interface Labels {
  label: string;
  hint?: ComponentChildren;
  error?: string;
}

export function Field(props: Labels & { children: (control: ControlProps) => VNode }): VNode {
  const { label, hint, error, children } = props;
  const id = useId();
  const note = error ?? hint;
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({
        id,
        'aria-describedby': note ? `${id}-note` : undefined,
        'aria-invalid': error ? true : undefined,
      })}
      {note && (
        <p
          id={`${id}-note`}
          class={error ? 'field-error' : 'field-hint'}
          role={error ? 'alert' : undefined}
        >
          {note}
        </p>
      )}
    </div>
  );
}

interface TextFieldProps extends Labels {
  value: string;
  onValue: (value: string) => void;
  /** With this, it has several lines. */
  rows?: number;
  type?: 'text' | 'password' | 'number' | 'url' | 'date' | 'datetime-local';
  /** For commands, names and JSON: a fixed-width font, and no corrections. */
  code?: boolean;
  placeholder?: string;
  required?: boolean;
  autofocus?: boolean;
  autocomplete?: string;
  /** The id of a `<datalist>` of suggestions. */
  list?: string;
}

export function TextField(props: TextFieldProps): VNode {
  const { label, hint, error, onValue, rows, type = 'text', code, list, ...rest } = props;
  const shared = {
    autocomplete: 'off',
    ...rest,
    ...(code && { class: 'mono', spellcheck: false, autocapitalize: 'off' as const }),
    onInput: (event: { currentTarget: { value: string } }) => onValue(event.currentTarget.value),
  };
  // Preact types an input by its `type`, and has no variant for one that is chosen at run time.
  const kind: object = { type, list, step: type === 'number' ? 'any' : undefined };
  return (
    <Field label={label} hint={hint} error={error}>
      {(control) =>
        rows ? (
          <textarea rows={rows} {...shared} {...control} />
        ) : (
          <input {...kind} {...shared} {...control} />
        )
      }
    </Field>
  );
}

export interface Option<T extends string> {
  value: T;
  label: string;
}

interface SelectProps<T extends string> extends Partial<ControlProps> {
  value: T;
  options: Option<T>[];
  onValue: (value: T) => void;
  'aria-label'?: string;
  disabled?: boolean;
}

/** A bare menu of choices, for a toolbar. Give it an `aria-label`. */
export function Select<T extends string>({ options, onValue, ...rest }: SelectProps<T>): VNode {
  function choose(index: number): void {
    const option = options[index];
    if (option) onValue(option.value);
  }
  return (
    <select {...rest} onChange={(event) => choose(event.currentTarget.selectedIndex)}>
      {options.map(({ value, label }) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
}

export function SelectField<T extends string>(props: Labels & SelectProps<T>): VNode {
  const { label, hint, error, ...select } = props;
  return (
    <Field label={label} hint={hint} error={error}>
      {(control) => <Select {...select} {...control} />}
    </Field>
  );
}

interface CheckboxProps {
  label: string;
  checked: boolean;
  onValue: (checked: boolean) => void;
  disabled?: boolean;
}

export function Checkbox({ label, onValue, ...rest }: CheckboxProps): VNode {
  return (
    <label class="checkbox">
      <input type="checkbox" {...rest} onChange={(event) => onValue(event.currentTarget.checked)} />
      {label}
    </label>
  );
}
