/** JSON with every invisible character escaped: it cannot drive a terminal, and loses nothing. */
export function visibleJson(value: unknown): string {
  return JSON.stringify(value).replace(/[\p{Cc}\p{Cf}\u2028\u2029]/gu, (character) =>
    character
      .split('')
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
      .join(''),
  );
}

export function printJson(value: unknown): void {
  process.stdout.write(`${visibleJson(value)}\n`);
}
