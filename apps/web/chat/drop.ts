import { useEffect, useState } from 'preact/hooks';
import type { RefObject } from 'preact';
import type { Draft } from './draft.js';

/** Attaches the files that are dropped on an element. It gives true while some are held over it. */
export function useDrop(zone: RefObject<HTMLElement | null>, draft: Draft): boolean {
  const [isOver, setOver] = useState(false);
  useEffect(() => {
    const stop = new AbortController();
    function onDrag(event: DragEvent): void {
      if (!event.dataTransfer?.types.includes('Files')) return;
      event.preventDefault();
      setOver(event.type === 'dragover');
      if (event.type === 'drop') draft.attach(event.dataTransfer.files);
    }
    for (const type of ['dragover', 'dragleave', 'drop'] as const)
      zone.current?.addEventListener(type, onDrag, { signal: stop.signal });
    return () => stop.abort();
  }, [draft]);
  return isOver;
}
