import './jobs.css';
import { Play } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { DEFAULT_AGENT, ErrandError } from '#protocol';
import { client } from '../lib/api.js';
import { isLocal } from '../lib/auth.js';
import { formatBytes } from '../lib/format.js';
import { collect, useLoad, useTask } from '../lib/load.js';
import { href, navigate, route } from '../lib/router.js';
import { sendOnce } from '../lib/send-once.js';
import {
  Button,
  Checkbox,
  describeError,
  Notice,
  Page,
  SelectField,
  TextField,
} from '../ui/index.js';
import { type Draft, EMPTY_DRAFT, MAX_FILES_BYTES, toRequest } from './draft.js';
import { encodeFile, FilePicker } from './file-picker.js';
import { jobHref } from './parts.js';
import { t } from './texts.js';

const SCHEMA_EXAMPLE = '{ "type": "object", "properties": { "summary": { "type": "string" } } }';

interface Bound {
  value: string;
  onValue: (value: string) => void;
  error: string | undefined;
}

type Bind = (name: keyof Draft) => Bound;

export function NewJobPage(): VNode {
  const [draft, setDraft] = useState({
    ...EMPTY_DRAFT,
    session: route.value.query.get('session') ?? '',
  });
  const [files, setFiles] = useState<File[]>([]);
  const [failure, setFailure] = useState<unknown>();
  const form = useRef<HTMLFormElement>(null);

  const submit = useTask(async () => {
    if (files.reduce((bytes, { size }) => bytes + size, 0) > MAX_FILES_BYTES) {
      throw new Error(t.form.filesTooLarge(formatBytes(MAX_FILES_BYTES)));
    }
    const request = toRequest(draft, await Promise.all(files.map(encodeFile)));
    navigate(jobHref(await sendOnce(request, (once) => client.jobs.create(request, once))));
  }, setFailure);
  useEffect(() => form.current?.querySelector<HTMLElement>('[aria-invalid]')?.focus(), [failure]);

  const param = failure instanceof ErrandError ? (failure.param ?? '') : '';
  const faulty = Object.keys(draft).find(
    (name) => name === param || param.startsWith(`${name}.`) || param.startsWith(`${name}[`),
  );
  const bind: Bind = (name) => ({
    value: draft[name],
    error: name === faulty ? describeError(failure).replace(`${name}: `, '') : undefined,
    onValue(value) {
      setDraft((last) => ({ ...last, [name]: value }));
      if (name === faulty) setFailure(undefined);
    },
  });

  const texts = t.form;
  return (
    <Page title={texts.title} parent={{ label: t.list.title, href: href('/jobs') }} narrow>
      <form
        ref={form}
        class="job-form"
        noValidate
        onKeyDown={({ key, ctrlKey, metaKey }) =>
          key === 'Enter' && (ctrlKey || metaKey) && submit.run()
        }
        onSubmit={(event) => {
          event.preventDefault();
          submit.run();
        }}
      >
        <div class="stack">
          <TextField
            label={t.fields.prompt}
            rows={5}
            placeholder={texts.promptExample}
            {...bind('prompt')}
          />
          <Choices bind={bind} />
        </div>
        {!isLocal() && <Repository bind={bind} />}
        <Section title={texts.files} text={texts.filesText}>
          <FilePicker files={files} onFiles={setFiles} />
        </Section>
        <Section title={texts.checks} text={texts.checksText}>
          <TextField
            label={texts.setupCommand}
            placeholder="npm ci"
            code
            {...bind('setup.command')}
          />
          <TextField
            label={texts.checkCommand}
            placeholder="npm test"
            code
            {...bind('check.command')}
          />
          {!isLocal() && (
            <TextField
              label={texts.protect}
              hint={texts.protectHint}
              placeholder="test/**"
              rows={2}
              code
              {...bind('check.protect')}
            />
          )}
        </Section>
        <Section title={t.tabs.result} text={texts.resultText}>
          <TextField
            label={texts.schema}
            placeholder={SCHEMA_EXAMPLE}
            rows={3}
            code
            {...bind('result_schema')}
          />
        </Section>
        <Section title={texts.limits} text={texts.limitsText}>
          <div class="columns">
            <TextField label={texts.maxSteps} type="number" {...bind('limits.steps')} />
            <TextField label={texts.maxUsd} type="number" {...bind('limits.usd')} />
          </div>
          <Checkbox
            label={texts.askAlways}
            checked={draft.approvals === 'ask'}
            onValue={(asks) => bind('approvals').onValue(asks ? 'ask' : '')}
          />
        </Section>
        <div class="job-form-end stack">
          {failure !== undefined && !faulty && (
            <Notice tone="danger">{describeError(failure)}</Notice>
          )}
          <Button type="submit" variant="primary" icon={Play} busy={submit.isBusy}>
            {texts.submit}
          </Button>
        </div>
      </form>
    </Page>
  );
}

function Section({
  title,
  text,
  children,
}: {
  title: string;
  text: string;
  children: ComponentChildren;
}): VNode {
  return (
    <section class="form-section">
      <div>
        <h2>{title}</h2>
        <p class="muted small-text">{text}</p>
      </div>
      <div class="stack">{children}</div>
    </section>
  );
}

/** A provider may be slow to list its models, or fail to. So the model is typed, with suggestions. */
function Choices({ bind }: { bind: Bind }): VNode {
  const agents = useLoad((signal) => collect(client.agents({ signal })), []).value ?? [];
  const models = useLoad((signal) => collect(client.models({ signal })), []).value ?? [];
  const agent = bind('agent');
  return (
    <div class="columns">
      <SelectField
        label={t.fields.agent}
        hint={agents.find(({ name }) => name === agent.value)?.description}
        options={[
          { value: '', label: t.form.defaultAgent },
          ...agents
            .filter(({ name }) => name !== DEFAULT_AGENT)
            .map(({ name }) => ({ value: name, label: name })),
        ]}
        {...agent}
      />
      <TextField
        label={t.fields.model}
        placeholder={t.form.automatic}
        list="models"
        {...bind('model')}
      />
      <TextField
        label={t.fields.session}
        placeholder={isLocal() ? 'local' : t.form.newSession}
        {...bind('session')}
      />
      <datalist id="models">
        {models.map(({ name }) => (
          <option value={name} />
        ))}
      </datalist>
    </div>
  );
}

function Repository({ bind }: { bind: Bind }): VNode {
  const texts = t.form;
  const pullRequest = bind('push.pull_request');
  return (
    <Section title={t.fields.repository} text={texts.repositoryText}>
      <TextField
        label={texts.url}
        type="url"
        placeholder="https://example.com/acme/shop.git"
        code
        {...bind('repo.url')}
      />
      <div class="columns">
        <TextField label={t.fields.ref} placeholder="main" code {...bind('repo.ref')} />
        <TextField
          label={texts.token}
          type="password"
          autocomplete="new-password"
          {...bind('repo.token')}
        />
      </div>
      <TextField label={texts.pushBranch} code {...bind('push.branch')} />
      <Checkbox
        label={texts.openPullRequest}
        checked={pullRequest.value !== ''}
        onValue={(opens) => pullRequest.onValue(opens ? 'yes' : '')}
      />
      {pullRequest.error && <Notice tone="danger">{pullRequest.error}</Notice>}
    </Section>
  );
}
