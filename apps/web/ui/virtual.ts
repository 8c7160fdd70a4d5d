import {
  observeWindowOffset,
  observeWindowRect,
  type VirtualItem,
  Virtualizer,
  windowScroll,
} from '@tanstack/virtual-core';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

/** A list of up to this many rows is drawn whole, so that the browser's search finds all of it. */
const DRAWN_WHOLE = 100;
const OVERSCAN = 10;

export interface VirtualRows<Container> {
  /** For the element that holds the rows. */
  ref: { current: Container | null };
  /** The rows to draw. Each gets `data-index={index}` and `ref={measure}`. */
  drawn: VirtualItem[];
  measure: (row: Element | null) => void;
  /** The height of the rows above and below those, in pixels. */
  before: number;
  after: number;
  scrollTo: (index: number) => void;
}

/** Draws only the rows of a long list that are near the window. */
export function useVirtualRows<Container extends Element>(
  count: number,
  rowHeight: number,
): VirtualRows<Container> {
  const ref = useRef<Container>(null);
  const [, redraw] = useState({});
  const [scrollMargin, setScrollMargin] = useState(0);
  const options = {
    count,
    scrollMargin,
    overscan: count <= DRAWN_WHOLE ? DRAWN_WHOLE : OVERSCAN,
    estimateSize: () => rowHeight,
    getScrollElement: () => window,
    initialOffset: () => scrollY,
    initialRect: { width: innerWidth, height: innerHeight },
    observeElementRect: observeWindowRect,
    observeElementOffset: observeWindowOffset,
    scrollToFn: windowScroll,
    useAnimationFrameWithResizeObserver: true,
    onChange: () => redraw({}),
  };
  const [list] = useState(() => new Virtualizer<Window, Element>(options));
  list.setOptions(options);
  // oxlint-disable no-underscore-dangle -- the library's names for what a framework has to call
  useLayoutEffect(() => list._didMount(), []);
  useLayoutEffect(() => {
    list._willUpdate();
    setScrollMargin(Math.round((ref.current?.getBoundingClientRect().top ?? 0) + scrollY));
  });
  // oxlint-enable no-underscore-dangle

  const drawn = list.getVirtualItems();
  const [first, last] = [drawn[0], drawn.at(-1)];
  return {
    ref,
    drawn,
    measure: list.measureElement,
    before: first ? first.start - scrollMargin : 0,
    after: last ? list.getTotalSize() - (last.end - scrollMargin) : 0,
    scrollTo: (index) => list.scrollToIndex(index, { align: 'center' }),
  };
}
