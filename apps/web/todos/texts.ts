import { defineTexts } from '../lib/texts.js';

export const t = defineTexts({
  en: {
    todos: 'To-dos',
    newTodo: 'New to-do',
    add: 'Add',
    remove: (content: string) => `Remove ${content}`,
    empty: 'Nothing to do',
    place: (path: string) => `They are kept in ${path}, where a job can read and change them.`,
    broken: (path: string) =>
      `${path} is not a JSON list of {"id", "content", "done"} of up to 256 KB. Mend it or delete it.`,
    full: 'The list is full. Remove some to-dos.',
  },
  fr: {
    todos: 'À faire',
    newTodo: 'Nouvelle chose à faire',
    add: 'Ajouter',
    remove: (content) => `Retirer ${content}`,
    empty: 'Rien à faire',
    place: (path) => `La liste est dans ${path}, où une tâche peut la lire et la modifier.`,
    broken: (path) =>
      `${path} n’est pas une liste JSON de {"id", "content", "done"} de 256 Ko au plus. Corrigez-le ou supprimez-le.`,
    full: 'La liste est pleine. Retirez-en des éléments.',
  },
});
