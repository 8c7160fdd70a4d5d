import { Check, Ellipsis, type LucideIcon } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useId, useRef, useState } from 'preact/hooks';
import { classes } from '../lib/classes.js';
import { Button, type ButtonProps } from './button.js';

const GAP = 4;
const MARGIN = 8;

export interface MenuItem {
  label: string;
  onSelect: () => void;
  icon?: LucideIcon;
  danger?: boolean;
  /** With this, the item is one of several choices. */
  checked?: boolean;
}

interface MenuProps extends Pick<ButtonProps, 'variant' | 'small' | 'icon'> {
  label: string;
  /** A false entry is left out, so that an item can be written as `mayDelete && {…}`. */
  items: (MenuItem | 'separator' | false)[];
  /** What the button shows. Without it, the button has only its icon. */
  children?: ComponentChildren;
}

/** A button that opens a list of commands. The browser closes it on Esc or a click elsewhere. */
export function Menu({ label, items, children, ...look }: MenuProps): VNode {
  const id = useId();
  const button = useRef<HTMLElement>(null);
  const menu = useRef<HTMLDivElement>(null);
  const [isOpen, setOpen] = useState(false);
  const listButtons = (): HTMLElement[] => [...(menu.current?.querySelectorAll('button') ?? [])];

  function open(event: MouseEvent & { currentTarget: HTMLElement }): void {
    event.preventDefault();
    button.current = event.currentTarget;
    if (!menu.current?.togglePopover()) return;
    place(menu.current, event.currentTarget.getBoundingClientRect());
    listButtons()[0]?.focus();
  }

  function close(): void {
    menu.current?.hidePopover();
    button.current?.focus();
  }

  function moveFocus(event: KeyboardEvent): void {
    if (event.key === 'Tab') return close();
    // Esc closes only the menu, whatever else it does on the page.
    if (event.key === 'Escape') event.stopPropagation();
    const buttons = listButtons();
    const at = buttons.findIndex((one) => one === document.activeElement);
    const next = { ArrowDown: (at + 1) % buttons.length, ArrowUp: at - 1, Home: 0, End: -1 }[
      event.key
    ];
    if (next === undefined) return;
    event.preventDefault();
    buttons.at(next)?.focus();
  }

  return (
    <>
      <Button
        variant="ghost"
        icon={children ? undefined : Ellipsis}
        {...look}
        class={children ? undefined : 'square'}
        aria-label={children ? undefined : label}
        title={label}
        aria-haspopup="menu"
        aria-expanded={isOpen}
        popovertarget={id}
        onClick={open}
      >
        {children}
      </Button>
      <div
        id={id}
        ref={menu}
        class="menu"
        popover="auto"
        role="menu"
        aria-label={label}
        onToggle={(event) => setOpen(event.newState === 'open')}
        onKeyDown={moveFocus}
      >
        {items.map(
          (item) => item && (item === 'separator' ? <hr /> : <Item item={item} close={close} />),
        )}
      </div>
    </>
  );
}

function Item({ item, close }: { item: MenuItem; close: () => void }): VNode {
  const { label, icon: Icon, danger, checked, onSelect } = item;
  return (
    <button
      type="button"
      class={classes(danger && 'danger')}
      role={checked === undefined ? 'menuitem' : 'menuitemradio'}
      aria-checked={checked}
      tabIndex={-1}
      onClick={() => {
        close();
        onSelect();
      }}
    >
      {Icon && <Icon aria-hidden />}
      <span>{label}</span>
      {checked && <Check aria-hidden />}
    </button>
  );
}

/** Under its button if there is room, else above it, and always within the window. */
function place(menu: HTMLElement, button: DOMRect): void {
  const { offsetWidth: width, offsetHeight: height } = menu;
  const fitsBelow = button.bottom + GAP + height <= innerHeight - MARGIN;
  const fitsRight = button.left + width <= innerWidth - MARGIN;
  menu.style.top = `${Math.max(MARGIN, fitsBelow ? button.bottom + GAP : button.top - GAP - height)}px`;
  menu.style.left = `${Math.max(MARGIN, fitsRight ? button.left : button.right - width)}px`;
}
