const SNIFFED_BYTES = 8192;

/** The encoding that a file's first bytes suggest. */
export function sniff(bytes: Buffer): 'utf-8' | 'utf-16le' | 'utf-16be' | 'binary' {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'utf-16le';
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return 'utf-16be';
  return bytes.subarray(0, SNIFFED_BYTES).includes(0) ? 'binary' : 'utf-8';
}

export function clip(line: string, max: number): string {
  return line.length > max ? `${line.slice(0, max).toWellFormed()}…` : line;
}
