import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { bareAnswer, createFinder, removeAccents } from './text.js';

test('an answer loses its capitals and one final mark, but a doubt stays', () => {
  const typed = [' Yes. ', 'ALWAYS!', 'no。', 'yes?', 'yes...', 'Yes, but', '.'];
  expect(typed.map(bareAnswer)).toEqual(['yes', 'always', 'no', 'yes?', 'yes...', 'yes, but', '.']);
});

test('a finder agrees with indexOf', () => {
  const letters = (maxLength) =>
    fc.string({ unit: fc.constantFrom('a', 'a', 'a', 'a', 'b'), maxLength, size: 'max' });
  const property = fc.property(letters(200), letters(16), fc.nat(50), (text, wanted, from) => {
    expect(createFinder(wanted)(text, from)).toBe(text.indexOf(wanted, from));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test('a finder gets through a text on which indexOf takes minutes', () => {
  const wanted = `${'a'.repeat(50_000)}b${'a'.repeat(50_000)}`;
  expect(createFinder(wanted)('a'.repeat(2_000_000) + wanted)).toBe(2_000_000);
});

test('accents are removed, also from a letter that has a million', () => {
  expect(removeAccents(`Délai a${'\u0316\u0301'.repeat(500_000)}`)).toBe('Delai a');
});
