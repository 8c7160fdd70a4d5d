// The AI SDK sends a model's earlier messages as their ids, and not as their text.
import { Refusal } from '#protocol';
import type { Door } from '../door/index.js';
import { type Entry, toMessage } from './ask.js';
import { ifMissing, invalid } from './errors.js';
import { readJob } from './follow.js';
import { parseId } from './ids.js';
import { readText } from './output.js';
import { loadTerms } from './terms.js';

const MAX_JOBS = 1000;
const MAX_CHARS = 16_000_000;

function noItem(id: string): Refusal {
  return new Refusal('not_found', `input: there is no item ${id}`, 'input');
}

/** Replaces each reference to a message with that message. One to a call is not looked up. */
export async function resolveReferences(door: Door, entries: Entry[]): Promise<Entry[]> {
  const ids = entries.flatMap((entry) => (entry.type === 'reference' ? entry.id : []));
  const wanted = new Set(ids.filter((id) => !parseId(id, 'mcp', 'mcpr', 'fc')));
  /** One of the ids that are wanted of each job. */
  const samples = new Map<string, string>();
  for (const id of wanted) {
    const position = parseId(id, 'msg');
    if (!position) throw noItem(id);
    samples.set(position.job, id);
  }
  if (samples.size > MAX_JOBS) throw invalid('input', `may refer to at most ${MAX_JOBS} jobs`);

  const texts = new Map<string, string>();
  let chars = 0;
  for (const [job, sample] of samples) {
    const { stretches } = await loadTerms(door, 'responses', job)
      .then((terms) => readJob(door, { job, terms }))
      .catch(ifMissing(noItem(sample)));
    for (const item of [...stretches.values()].flatMap(({ output }) => output.items)) {
      if (item.type !== 'message' || !wanted.has(item.id)) continue;
      texts.set(item.id, readText(item));
      chars += readText(item).length;
    }
    if (chars > MAX_CHARS) throw tooMuchText();
  }

  // The same message may be referred to many times.
  chars = 0;
  return entries.map((entry): Entry => {
    if (entry.type !== 'reference') return entry;
    if (!wanted.has(entry.id)) return { type: 'other' };
    const text = texts.get(entry.id);
    if (text === undefined) throw noItem(entry.id);
    if ((chars += text.length) > MAX_CHARS) throw tooMuchText();
    return toMessage('assistant', [{ text }]);
  });
}

function tooMuchText(): Error {
  return invalid('input', `may refer to at most ${MAX_CHARS} characters of text`);
}
