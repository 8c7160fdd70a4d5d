import { useEffect, useRef, useState } from 'preact/hooks';

const NEAR_END_PX = 60;
const MARGIN_PX = 24;

export interface Following {
  /** The list goes on below the window. */
  isBehind: boolean;
  start: () => void;
}

/**
 * Once the user has scrolled to the end of a live list, the window stays there as the list grows.
 * Its end is that of its parent, which also holds the box for a message.
 */
export function useFollowing(list: { current: Element | null }, isLive: boolean): Following {
  const [isBehind, setBehind] = useState(false);
  const follows = useRef(false);
  const below = (element?: Element | null): number =>
    (element?.getBoundingClientRect().bottom ?? 0) - innerHeight;

  function keepUp(): void {
    const hidden = below(list.current?.parentElement) + MARGIN_PX;
    if (follows.current && hidden > 0) scrollBy(0, hidden);
    setBehind(!follows.current && below(list.current) > 0);
  }

  useEffect(() => {
    const parent = list.current?.parentElement;
    if (!isLive || !parent) return undefined;
    let lastY = scrollY;
    function onScroll(): void {
      if (scrollY < lastY && below(parent) > 0) follows.current = false;
      if (scrollY > lastY && below(parent) < NEAR_END_PX) follows.current = true;
      lastY = scrollY;
      setBehind(!follows.current && below(list.current) > 0);
    }
    const growth = new ResizeObserver(keepUp);
    growth.observe(parent);
    addEventListener('scroll', onScroll);
    return () => {
      growth.disconnect();
      removeEventListener('scroll', onScroll);
    };
  }, [isLive]);

  function start(): void {
    follows.current = true;
    keepUp();
  }
  return { isBehind, start };
}
