import { defineTexts } from '../lib/texts.js';

export const t = defineTexts({
  en: { copyCode: 'Copy the code', image: (name: string) => `Image: ${name}` },
  fr: { copyCode: 'Copier le code', image: (name: string) => `Image : ${name}` },
});
