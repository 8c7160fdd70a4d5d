import type { ComponentChildren, VNode } from 'preact';

interface OutsideLinkProps {
  url: string | undefined;
  /** By default, the address without its scheme. */
  children?: ComponentChildren;
}

/**
 * An address that a model, a caller or a forge gave. Only one on another site becomes a link, because
 * one to errand itself could sign the reader in as someone else.
 */
export function OutsideLink({ url = '', children }: OutsideLinkProps): VNode {
  const isOutside =
    /^(https?:\/\/|mailto:)/i.test(url) &&
    URL.canParse(url) &&
    new URL(url).origin !== location.origin;
  if (!isOutside) return <span title={url}>{children ?? url}</span>;
  return (
    <a href={url} title={url} target="_blank" rel="noopener noreferrer">
      {children ?? url.replace(/^https?:\/\//i, '')}
    </a>
  );
}
