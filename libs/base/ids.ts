const ALPHABET = 'abcdefghijklmnopqrstuvwxyz0123456789';

export function randomId(length: number): string {
  const values = crypto.getRandomValues(new Uint16Array(length));
  return Array.from(values, (value) => ALPHABET.charAt(value % ALPHABET.length)).join('');
}

let lastTick = 0;

/** Ids sort by time, and within a process by the order in which they were made. */
export function newId(prefix: 'job' | 'ses'): string {
  lastTick = Math.max(lastTick + 1, Date.now() * 1000);
  return `${prefix}_${lastTick.toString(36).padStart(11, '0')}${randomId(11)}`;
}
