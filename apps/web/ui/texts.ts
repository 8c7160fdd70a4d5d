import { defineTexts } from '../lib/texts.js';

export const t = defineTexts({
  en: {
    cancel: 'Cancel',
    close: 'Close',
    copy: 'Copy',
    copied: 'Copied',
    copyFailed: 'The browser did not allow copying.',
    loading: 'Loading…',
    loadMore: 'Load more',
    tryAgain: 'Try again',
    failed: 'This could not be loaded',
    unreachable: 'errand cannot be reached.',
    status: {
      queued: 'Queued',
      running: 'Running',
      waiting: 'Waiting',
      completed: 'Completed',
      failed: 'Failed',
      cancelled: 'Cancelled',
    },
  },
  fr: {
    cancel: 'Annuler',
    close: 'Fermer',
    copy: 'Copier',
    copied: 'Copié',
    copyFailed: 'Le navigateur a refusé la copie.',
    loading: 'Chargement…',
    loadMore: 'Afficher la suite',
    tryAgain: 'Réessayer',
    failed: 'Le chargement a échoué',
    unreachable: 'errand est injoignable.',
    status: {
      queued: 'En file',
      running: 'En cours',
      waiting: 'En attente',
      completed: 'Terminée',
      failed: 'Échouée',
      cancelled: 'Annulée',
    },
  },
});
