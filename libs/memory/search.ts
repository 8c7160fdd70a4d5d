import { shorten } from '#base';
import { foldText, keywordsOf } from './keywords.js';

const MAX_TERMS = 32;
const EXCERPT_CHARS = 600;

export interface Passage {
  label: string;
  text: string;
}

/**
 * The passages that best match a query, each cut to the part around its rarest word. A word counts
 * for more the fewer passages have it, so one that is in every turn does not bury the answer.
 */
export async function searchPassages(
  passages: AsyncIterable<Passage> | Iterable<Passage>,
  query: string,
  limit: number,
): Promise<Passage[]> {
  const keywords = [...keywordsOf(query)].slice(0, MAX_TERMS);
  const terms = keywords.length > 0 ? keywords : [foldText(query.trim())];
  const counts = new Map<string, number>();
  const hits: (Passage & { found: string[] })[] = [];
  for await (const passage of passages) {
    const folded = foldText(passage.text);
    const found = terms.filter((term) => folded.includes(term));
    for (const term of found) counts.set(term, (counts.get(term) ?? 0) + 1);
    if (found.length > 0) hits.push({ ...passage, found });
  }
  const weight = (term: string): number => Math.log(1 + hits.length / (counts.get(term) ?? 1));
  return hits
    .map((hit) => ({ ...hit, score: hit.found.reduce((sum, term) => sum + weight(term), 0) }))
    .toSorted((a, b) => b.score - a.score)
    .slice(0, limit)
    .map(({ label, text, found }) => {
      const rarest = found.reduce((a, b) => (weight(b) > weight(a) ? b : a));
      const start = Math.max(0, foldText(text).indexOf(rarest) - EXCERPT_CHARS / 3);
      return { label, text: (start > 0 ? '…' : '') + shorten(text.slice(start), EXCERPT_CHARS) };
    });
}
