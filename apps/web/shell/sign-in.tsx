import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { hasCode } from '#protocol';
import { signIn } from '../lib/auth.js';
import { useTask } from '../lib/load.js';
import { Button, describeError, Notice, TextField, useTitle } from '../ui/index.js';
import { logoUrl, PreferencesMenu } from './navigation.js';
import { t } from './texts.js';

/** It leaves the address as it is, so that the page which was asked for comes next. */
export function SignIn({ error }: { error: unknown }): VNode {
  const [key, setKey] = useState('');
  const [refusal, setRefusal] = useState<string>();
  const submit = useTask(
    () => signIn({ key: key.trim() }),
    (failure) =>
      setRefusal(hasCode(failure, 'unauthorized') ? t.unknownKey : describeError(failure)),
  );
  useTitle(t.signIn);
  return (
    <main class="sign-in">
      <form
        class="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          submit.run();
        }}
      >
        <div class="card-head">
          <img src={logoUrl} alt="" width={32} height={32} />
          <PreferencesMenu />
        </div>
        <h1>{t.signInTitle}</h1>
        {error !== undefined && <Notice tone="danger">{describeError(error)}</Notice>}
        <TextField
          label={t.key}
          hint={t.keyHint}
          error={refusal}
          type="password"
          autocomplete="current-password"
          value={key}
          onValue={setKey}
          code
          required
          autofocus
        />
        <Button type="submit" variant="primary" busy={submit.isBusy}>
          {t.signIn}
        </Button>
        <p class="muted small-text">{t.linkHint}</p>
      </form>
    </main>
  );
}
