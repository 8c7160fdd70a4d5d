// Where errand reads a model's Markdown differently from GitHub, in every place that shows it.

const LITERALS = [
  // The operators of 2*3*4 and x**2 + y**2. Chinese has no spaces round its emphasis, so only ASCII counts.
  { before: /[a-z\d)\]]/i, marks: /^\*\*?(?=[a-z\d(])/i },
  // Python's names, such as __init__.py.
  { marks: /^__[a-z\d]+(?:_[a-z\d]+)*__/ },
  // A lone tilde means "about", a range, a home folder or a friendly tone. Two still strike through.
  { marks: /^~(?!~)/ },
];

/** An extension of `marked`. Without it these marks are read as styles, and 2*3*4 shows as 234. */
export const literalMarks = {
  name: 'literalMarks',
  level: 'inline' as const,
  tokenizer(source: string, tokens: { raw: string }[]) {
    for (const { before, marks } of LITERALS) {
      const text = marks.exec(source)?.[0];
      if (text && (!before || before.test(tokens.at(-1)?.raw.at(-1) ?? '')))
        return { type: 'text', raw: text, text };
    }
    return undefined;
  },
};
