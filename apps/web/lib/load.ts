// Hooks for reading from the server and for acting on it.
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { ListOptions } from '#protocol';
import { toastError } from '../ui/toast.js';
import { isConnected } from './api.js';

const PAGE_SIZE = 100;

export interface Loading<T> {
  /** Undefined until the first answer. It stays while `reload` is at work. */
  value: T | undefined;
  error: unknown;
  reload: () => void;
}

/** Loads a value, and again when `inputs` change or a connection that failed it is back. */
export function useLoad<T>(
  load: (signal: AbortSignal) => Promise<T>,
  inputs: unknown[],
): Loading<T> {
  // An answer belongs to the inputs that it was loaded for, and is never shown for others.
  const owner = useMemo(() => ({}), inputs);
  const [state, setState] = useState<{ owner?: object; value?: T; error?: unknown }>({});
  const [round, setRound] = useState(0);
  const { value, error } = state.owner === owner ? state : { value: undefined, error: undefined };
  const reload = (): void => setRound((count) => count + 1);

  useEffect(() => {
    const stop = new AbortController();
    load(stop.signal).then(
      (loaded) => stop.signal.aborted || setState({ owner, value: loaded }),
      (failure: unknown) => stop.signal.aborted || setState({ owner, value, error: failure }),
    );
    return () => stop.abort();
  }, [owner, round]);

  useRetryWhenConnected(error, reload);
  return { value, error, reload };
}

/** If an error came from a lost connection, this calls `retry` once that is back. */
export function useRetryWhenConnected(error: unknown, retry: () => void): void {
  useEffect(() => {
    if (error === undefined || isConnected.peek()) return undefined;
    return isConnected.subscribe((connected) => connected && retry());
  }, [error]);
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

export interface Pages<T> extends Loading<T[]> {
  hasMore: boolean;
  /** It has more than its first page, which is all that `reload` brings back. */
  hasGrown: boolean;
  /** Adds the next page. It does nothing while one is on its way. */
  loadMore: () => void;
  /** Changes the loaded items in place of a reload, as after a deletion. */
  update: (change: (items: T[]) => T[]) => void;
}

/** A list of the API, a page at a time. `idOf` gives what the list's `after` takes. */
export function usePages<T>(
  list: (options: ListOptions) => AsyncIterable<T>,
  idOf: (item: T) => string,
  inputs: unknown[],
): Pages<T> {
  const [, redraw] = useState({});
  const [moreError, setMoreError] = useState<unknown>();
  const first = useLoad(async (signal) => {
    const items = await collect(list({ limit: PAGE_SIZE, signal }));
    setMoreError(undefined);
    return { items, hasMore: items.length === PAGE_SIZE, isBusy: false, signal };
  }, inputs);
  const loaded = first.value;

  async function addPage(): Promise<void> {
    const last = loaded?.items.at(-1);
    if (!loaded?.hasMore || loaded.isBusy || loaded.signal.aborted) return;
    const { signal } = loaded;
    loaded.isBusy = true;
    try {
      const page = await collect(list({ limit: PAGE_SIZE, after: last && idOf(last), signal }));
      loaded.items = loaded.items.concat(page);
      loaded.hasMore = page.length === PAGE_SIZE;
      setMoreError(undefined);
    } catch (error) {
      if (!signal.aborted) setMoreError(error);
    }
    loaded.isBusy = false;
    redraw({});
  }

  return {
    value: loaded?.items,
    error: first.error ?? moreError,
    reload: first.reload,
    hasMore: loaded?.hasMore ?? false,
    hasGrown: (loaded?.items.length ?? 0) > PAGE_SIZE,
    loadMore: () => void addPage(),
    update(change) {
      if (loaded) loaded.items = change(loaded.items);
      redraw({});
    },
  };
}

export interface Task<Inputs extends unknown[]> {
  /** Does nothing while the last run is at work, so a double click has one effect. */
  run: (...inputs: Inputs) => void;
  isBusy: boolean;
}

/** Something that a button does. A failure is shown as a toast, unless `onError` takes it. */
export function useTask<Inputs extends unknown[]>(
  work: (...inputs: Inputs) => Promise<unknown>,
  onError: (error: unknown) => void = toastError,
): Task<Inputs> {
  const [isBusy, setBusy] = useState(false);
  const isRunning = useRef(false);
  function mark(busy: boolean): void {
    isRunning.current = busy;
    setBusy(busy);
  }
  function run(...inputs: Inputs): void {
    if (isRunning.current) return;
    mark(true);
    void work(...inputs)
      .catch(onError)
      .finally(() => mark(false));
  }
  return { run, isBusy };
}
