import { LoaderCircle, type LucideIcon } from 'lucide-preact';
import type { ButtonHTMLAttributes, ComponentChildren, VNode } from 'preact';
import { classes } from '../lib/classes.js';

interface Look {
  variant?: 'default' | 'primary' | 'danger' | 'ghost';
  small?: boolean;
  icon?: LucideIcon;
  children?: ComponentChildren;
}

export interface ButtonProps extends Look, Omit<ButtonHTMLAttributes, 'children'> {
  /** Shows a spinner. The button stays enabled, because a disabled one would lose the focus. */
  busy?: boolean;
}

export function Button(props: ButtonProps): VNode {
  const { variant = 'default', small, icon: Icon, busy, children, class: extra, ...rest } = props;
  return (
    <button
      type="button"
      class={classes('button', variant, small && 'small', extra)}
      aria-busy={busy}
      {...rest}
    >
      {busy ? <Spinner /> : Icon && <Icon aria-hidden />}
      {children}
    </button>
  );
}

/** A button with only an icon. `label` is its name and its tooltip. */
export function IconButton(props: ButtonProps & { icon: LucideIcon; label: string }): VNode {
  const { label, class: extra, ...rest } = props;
  return (
    <Button
      variant="ghost"
      class={classes('square', extra)}
      aria-label={label}
      title={label}
      {...rest}
    />
  );
}

export function LinkButton(props: Look & { href: string }): VNode {
  const { variant = 'default', small, icon: Icon, href, children } = props;
  return (
    <a class={classes('button', variant, small && 'small')} href={href}>
      {Icon && <Icon aria-hidden />}
      {children}
    </a>
  );
}

export function Spinner(): VNode {
  return <LoaderCircle class="spinner" aria-hidden />;
}
