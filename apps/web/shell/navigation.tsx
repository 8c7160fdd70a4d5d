import {
  CircleUser,
  LogOut,
  Menu as MenuIcon,
  Monitor,
  Moon,
  SlidersHorizontal,
  Sun,
  X,
} from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { auth, me, signOut } from '../lib/auth.js';
import { classes } from '../lib/classes.js';
import { Language, language, Theme, theme } from '../lib/preferences.js';
import { href, route } from '../lib/router.js';
import { IconButton, Menu, toastError } from '../ui/index.js';
import logo from './logo.svg';
import { type PageRoute, ROUTES } from './routes.js';
import { t } from './texts.js';

const THEME_ICONS = { system: Monitor, light: Sun, dark: Moon };
const LANGUAGE_NAMES = { en: 'English', fr: 'Français' };
const MAX_COUNT = 99;

/** A column beside the page. On a phone it is a bar, with a button that unfolds it. */
export function Navigation({ skip }: { skip: () => void }): VNode {
  const [isOpen, setOpen] = useState(false);
  const entries = ROUTES.flatMap(({ nav, isOffered }) =>
    nav && isOffered?.() !== false ? nav : [],
  );
  const needsAttention = entries.some(({ count }) => count?.());
  return (
    <header
      class={classes('sidebar', isOpen && 'open')}
      onKeyDown={({ key }) => key === 'Escape' && setOpen(false)}
    >
      <button type="button" class="button skip" onClick={skip}>
        {t.skip}
      </button>
      <div class="sidebar-top">
        <a class="brand" href={href('/')}>
          <img src={logoUrl} alt="" width={22} height={22} />
          errand
        </a>
        <IconButton
          class={classes('sidebar-toggle', needsAttention && 'attention')}
          icon={isOpen ? X : MenuIcon}
          label={t.openMenu}
          aria-expanded={isOpen}
          onClick={() => setOpen(!isOpen)}
        />
      </div>
      <nav aria-label={t.navigation} onClick={() => setOpen(false)}>
        {entries.map((entry) => (
          <Entry key={entry.name} {...entry} />
        ))}
      </nav>
      <div class="sidebar-foot">
        <span class="sidebar-key" title={me().name}>
          <CircleUser aria-hidden />
          <span class="truncate">{me().name}</span>
        </span>
        <PreferencesMenu />
      </div>
    </header>
  );
}

/** The bundler names the file relative to the scripts, and not to the page. */
export const logoUrl = new URL(logo, import.meta.url).href;

function Entry({ name, icon: Icon, count }: NonNullable<PageRoute['nav']>): VNode {
  const isCurrent = route.value.path.split('/')[1] === name;
  const waiting = count?.() ?? 0;
  return (
    <a href={href([name])} aria-current={isCurrent ? 'page' : undefined}>
      <Icon aria-hidden />
      {t.nav[name]}
      {waiting > 0 && <span class="count">{waiting > MAX_COUNT ? `${MAX_COUNT}+` : waiting}</span>}
    </a>
  );
}

/** The theme, the language and signing out. A page with no navigation draws this itself. */
export function PreferencesMenu(): VNode {
  const isSignedIn = auth.value.state === 'signed_in';
  return (
    <Menu
      label={t.preferences}
      icon={SlidersHorizontal}
      items={[
        ...Theme.options.map((name) => ({
          label: t.themes[name],
          icon: THEME_ICONS[name],
          checked: theme.value === name,
          onSelect: () => (theme.value = name),
        })),
        'separator',
        ...Language.options.map((name) => ({
          label: LANGUAGE_NAMES[name],
          checked: language.value === name,
          onSelect: () => (language.value = name),
        })),
        isSignedIn && 'separator',
        isSignedIn && {
          label: t.signOut,
          icon: LogOut,
          onSelect: () => void signOut().catch(toastError),
        },
      ]}
    />
  );
}
