import './shell.css';
import { MapPinOff, WifiOff } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useErrorBoundary, useLayoutEffect, useRef } from 'preact/hooks';
import { parse } from 'regexparam';
import { useInboxUpdates } from '../jobs/inbox.js';
import { isConnected } from '../lib/api.js';
import { auth } from '../lib/auth.js';
import { classes } from '../lib/classes.js';
import { useLoad } from '../lib/load.js';
import { href, navigate, type Query, route } from '../lib/router.js';
import { runFeed } from '../lib/streams.js';
import {
  Button,
  Confirmation,
  describeError,
  Empty,
  LinkButton,
  Notice,
  Page,
  Pending,
  Toasts,
} from '../ui/index.js';
import { Navigation } from './navigation.js';
import { homePath, type PageRoute, ROUTES } from './routes.js';
import { SignIn } from './sign-in.js';
import { t } from './texts.js';

export function App(): VNode {
  const current = auth.value;
  return (
    <>
      {current.state === 'checking' && <Pending />}
      {current.state === 'signed_out' && <SignIn error={current.error} />}
      {current.state === 'signed_in' && <Shell />}
      <div role="status">
        {!isConnected.value && current.state !== 'signed_out' && (
          <p class="offline tone-warning">
            <WifiOff aria-hidden />
            {t.reconnecting}
          </p>
        )}
      </div>
      <Confirmation />
      <Toasts />
    </>
  );
}

function Shell(): VNode {
  const { path } = route.value;
  const match = matchRoute(path);
  const isHome = path === '/' || path === '/login';
  const main = useRef<HTMLElement>(null);

  useInboxUpdates();
  useEffect(() => {
    const stop = new AbortController();
    void runFeed(stop.signal);
    return () => stop.abort();
  }, []);

  useLayoutEffect(() => {
    if (isHome) navigate(href(homePath()), { replace: true });
    scrollTo(0, 0);
  }, [path]);

  const layout = match?.page.layout;
  return (
    <div class={classes('shell', layout)}>
      {layout !== 'bare' && <Navigation skip={() => main.current?.focus()} />}
      <main ref={main} tabIndex={-1}>
        {match ? <LazyPage key={match.page.pattern} {...match} /> : !isHome && <NotFound />}
      </main>
    </div>
  );
}

interface Match {
  page: PageRoute;
  params: Query;
}

function matchRoute(path: string): Match | undefined {
  for (const page of ROUTES) {
    const { keys, pattern } = parse(page.pattern);
    const parts = pattern.exec(path)?.slice(1);
    if (!parts || page.isOffered?.() === false) continue;
    try {
      const values = parts.map((part) => part && decodeURIComponent(part));
      return { page, params: Object.fromEntries(keys.map((name, index) => [name, values[index]])) };
    } catch {
      // A path with a broken escape names no page.
      return undefined;
    }
  }
  return undefined;
}

function LazyPage({ page, params }: Match): ComponentChildren {
  const { value, error } = useLoad(async () => ({ Component: await page.load() }), [page]);
  const boundary: [unknown, unknown] = useErrorBoundary(reportError);
  const failure = boundary[0] ?? error;
  if (failure === undefined) return value ? <value.Component params={params} /> : <Pending />;
  // After an upgrade of errand the old page's chunks are gone, and only a reload helps.
  return (
    <Page title={t.broken}>
      <Notice tone="danger" action={<Button onClick={() => location.reload()}>{t.reload}</Button>}>
        {describeError(failure)}
      </Notice>
    </Page>
  );
}

function NotFound(): VNode {
  return (
    <Page title={t.notFound}>
      <Empty icon={MapPinOff} title={route.value.path}>
        <LinkButton href={href('/')}>{t.home}</LinkButton>
      </Empty>
    </Page>
  );
}
