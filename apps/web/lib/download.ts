const KEEP_URL_MS = 60_000;

/** Saves bytes as a file. A blob's URL has errand's origin, so its type is one that cannot run. */
export function download(name: string, parts: (Uint8Array | string)[]): void {
  const copies = parts.map((part) => (typeof part === 'string' ? part : new Uint8Array(part)));
  const url = URL.createObjectURL(new Blob(copies, { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), KEEP_URL_MS);
}
