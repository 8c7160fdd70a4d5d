import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Job, JobChanges } from '#protocol';
import { clientFor } from '../lib/auth.js';
import { Button, Dialog, TextField } from '../ui/index.js';
import { t } from './texts.js';

interface Question {
  /** Such as `env.NPM_TOKEN` and `repo.token`. */
  names: string[];
  answer: (changes: JobChanges | undefined) => void;
}

export interface Secrets {
  /** The `with` of a retry or a follow-up, or undefined if the user gives up. */
  obtain: () => Promise<JobChanges | undefined>;
  dialog: VNode | undefined;
}

/** A job's secrets are erased when it ends, so a new job on its terms has to be given them again. */
export function useSecrets({ id, key }: Job): Secrets {
  const [question, setQuestion] = useState<Question>();
  async function obtain(): Promise<JobChanges | undefined> {
    const { erased: names } = await clientFor(key).jobs.request(id);
    if (names.length === 0) return {};
    const asked = new Promise<JobChanges | undefined>((answer) => setQuestion({ names, answer }));
    return asked.finally(() => setQuestion(undefined));
  }
  return { obtain, dialog: question && <SecretsDialog {...question} /> };
}

function SecretsDialog({ names, answer }: Question): VNode {
  const [values, setValues] = useState<Record<string, string>>({});
  return (
    <Dialog
      title={t.job.secrets}
      onClose={() => answer(undefined)}
      onSubmit={() => answer(toChanges(values))}
      actions={
        <Button type="submit" variant="primary">
          {t.form.submit}
        </Button>
      }
    >
      <p class="muted">{t.job.secretsHint}</p>
      {names.map((name) => (
        <TextField
          label={name}
          type="password"
          value={values[name] ?? ''}
          onValue={(value) => setValues({ ...values, [name]: value })}
          required
        />
      ))}
    </Dialog>
  );
}

function toChanges(values: Record<string, string>): JobChanges {
  function findUnder(prefix: string): Record<string, string> | undefined {
    const found = Object.entries(values).filter(([name]) => name.startsWith(prefix));
    const entries = found.map(([name, value]) => [name.slice(prefix.length), value] as const);
    return found.length > 0 ? Object.fromEntries(entries) : undefined;
  }
  const setup = findUnder('setup.env.');
  return { env: findUnder('env.'), setup: setup && { env: setup }, repo: findUnder('repo.') };
}
