const ALPHABET = 'abcdefghijklmnopqrstuvwxyz0123456789';

export function randomId(length: number): string {
  const values = crypto.getRandomValues(new Uint16Array(length));
  return Array.from(values, (value) => ALPHABET.charAt(value % ALPHABET.length)).join('');
}
