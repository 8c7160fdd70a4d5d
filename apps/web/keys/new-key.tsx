import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { CreatedKey, KeyLimits } from '#protocol';
import { client } from '../lib/api.js';
import { FormDialog } from '../ui/form-dialog.js';
import { Button, CopyButton, Dialog, Notice, SelectField, TextField } from '../ui/index.js';
import { LIMIT_NAMES, type Role, ROLES } from './rights.js';
import { t } from './texts.js';

const TEXT_FIELDS = ['name', 'agents', 'models', ...LIMIT_NAMES] as const;
type TextName = (typeof TEXT_FIELDS)[number];

export function NewKey(props: {
  onCreated: (key: CreatedKey) => void;
  onClose: () => void;
}): VNode {
  const [role, setRole] = useState<Role>('member');
  const [typed, setTyped] = useState<Partial<Record<TextName, string>>>({});

  async function create(): Promise<void> {
    const limits: KeyLimits = {};
    for (const name of LIMIT_NAMES) if (typed[name]) limits[name] = Number(typed[name]);
    const request = {
      name: typed.name?.trim() ?? '',
      admin: role !== 'member',
      manage: role === 'manager',
      agents: splitNames(typed.agents),
      models: splitNames(typed.models),
      ...limits,
    };
    props.onCreated(await client.keys.create(request));
  }

  return (
    <FormDialog
      wide
      title={t.newKey}
      action={t.create}
      fields={TEXT_FIELDS}
      submit={create}
      onClose={props.onClose}
    >
      {(errorOf) => {
        const bind = (
          name: TextName,
        ): Pick<Parameters<typeof TextField>[0], 'value' | 'onValue' | 'error'> => ({
          value: typed[name] ?? '',
          onValue: (value) => setTyped((all) => ({ ...all, [name]: value })),
          error: errorOf(name),
        });
        return (
          <>
            <div class="columns">
              <TextField label={t.name} hint={t.nameHint} code required {...bind('name')} />
              <SelectField
                label={t.rights}
                hint={t.roleHints[role]}
                value={role}
                options={ROLES.map((value) => ({ value, label: t.roles[value] }))}
                onValue={setRole}
              />
            </div>
            <div class="columns">
              <TextField label={t.agents} hint={t.listHint} code {...bind('agents')} />
              <TextField label={t.models} hint={t.listHint} code {...bind('models')} />
            </div>
            <hr />
            <div class="key-limits">
              {LIMIT_NAMES.map((name) => (
                <TextField key={name} label={t.limit[name]} type="number" {...bind(name)} />
              ))}
            </div>
            <p class="field-hint">{t.limitsHint}</p>
          </>
        );
      }}
    </FormDialog>
  );
}

function splitNames(text = ''): string[] | undefined {
  const names = text.split(',').flatMap((name) => name.trim() || []);
  return names.length > 0 ? names : undefined;
}

export function NewSecret({
  created,
  onClose,
}: {
  created: CreatedKey;
  onClose: () => void;
}): VNode {
  return (
    <Dialog
      title={t.secretOf(created.name)}
      onClose={onClose}
      actions={
        <Button variant="primary" onClick={onClose}>
          {t.done}
        </Button>
      }
    >
      <Notice tone="warning">{t.secretOnce}</Notice>
      <div class="key-secret">
        <code>{created.secret}</code>
        <CopyButton text={created.secret} label={t.copySecret} autofocus />
      </div>
    </Dialog>
  );
}
