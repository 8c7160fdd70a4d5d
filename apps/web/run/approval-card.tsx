import { Check, Hourglass, ShieldQuestionMark, X } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { type ActionAnswer, type ChildAction, hasCode, listAnsweredRules } from '#protocol';
import { clientFor } from '../lib/auth.js';
import { formatRelative } from '../lib/format.js';
import { type Loading, useLoad, useTask } from '../lib/load.js';
import { Badge, Button, Fold, Menu, Notice, Pending, toast } from '../ui/index.js';
import { hasInvisible } from './characters.js';
import { FileDiffView } from './diff-view.js';
import { compareWrite, describeChange, readWrite } from './file-change.js';
import type { FileDiff } from './patch.js';
import { Arguments } from './text.js';
import { t } from './texts.js';

const MAX_REASON_CHARS = 4000;

type Decision = NonNullable<ActionAnswer['decision']>;
type Comparison = Loading<FileDiff | undefined>;

interface ApprovalCardProps {
  /** It is answered at `action.job`, which may be a child. Give the card `key={action.id}`. */
  action: ChildAction;
  /** The job's key, if it may not be the signed-in one. */
  owner?: string;
  /** Runs once the action is settled, by this answer or an earlier one. */
  onSettled?: () => void;
  /** Says where the action comes from. */
  children?: ComponentChildren;
}

/** Shows all that a call would do, and then the buttons that answer it. */
export function ApprovalCard({ action, owner, onSettled, children }: ApprovalCardProps): VNode {
  const isApproval = action.type === 'approval';
  const Icon = isApproval ? ShieldQuestionMark : Hourglass;
  const asks = isApproval ? t.asks : t.waitsForCaller;
  const isSuspect = useMemo(() => holdsInvisible(action.arguments), [action.id]);
  const compared = useComparison(action, owner);
  const isShown =
    compared.value !== undefined || compared.error !== undefined || !readWrite(action);
  return (
    <div class="approval stack" role="group" aria-label={`${action.name} ${asks}`}>
      <div class="approval-head">
        <Icon aria-hidden />
        <span class="grow">
          <strong>{action.name}</strong> {asks}
        </span>
        <Expiry at={action.expires_at} />
      </div>
      {children}
      {isSuspect && <Notice tone="warning">{t.hiddenCharacters}</Notice>}
      {isShown ? <Effect action={action} compared={compared} /> : <Pending />}
      {isShown && isApproval && <Answers action={action} owner={owner} onSettled={onSettled} />}
    </div>
  );
}

function Expiry({ at }: { at: string }): VNode {
  return <span class="muted small-text">{t.expires(formatRelative(at))}</span>;
}

function holdsInvisible(value: unknown): boolean {
  if (typeof value === 'string') return hasInvisible(value);
  return (
    typeof value === 'object' && value !== null && Object.entries(value).flat().some(holdsInvisible)
  );
}

/** For a call that writes a whole file, how that differs from the file as it is now. */
function useComparison(action: ChildAction, owner: string | undefined): Comparison {
  return useLoad(
    async (signal) => {
      const write = readWrite(action);
      if (!write) return undefined;
      const { jobs, files } = clientFor(owner);
      const { session } = await jobs.get(action.job, { signal });
      return compareWrite(files, session, write, signal);
    },
    [action.id],
  );
}

function Effect({ action, compared }: { action: ChildAction; compared: Comparison }): VNode {
  const stated = useMemo(() => describeChange(action), [action.id]);
  const exact = (
    <div class="panel">
      <Arguments input={action.arguments} />
    </div>
  );
  if (!stated) return exact;
  return (
    <>
      {compared.error !== undefined && <p class="muted small-text">{t.notCompared}</p>}
      <FileDiffView file={compared.value ?? stated} />
      <Fold summary={<span class="muted small-text">{t.arguments}</span>}>{exact}</Fold>
    </>
  );
}

function Answers({ action, owner, onSettled }: ApprovalCardProps): VNode {
  const [reason, setReason] = useState('');
  const [wasAllowed, setAllowed] = useState<boolean>();
  const answer = useTask(async (decision: Decision) => {
    const allows = decision === 'allow' || decision === 'allow_always';
    try {
      await clientFor(owner).jobs.answer(action.job, action.id, {
        decision,
        reason: allows ? undefined : reason.trim() || undefined,
      });
      setAllowed(allows);
    } catch (error) {
      if (!hasCode(error, 'conflict')) throw error;
      toast(t.settledElsewhere, 'danger');
    }
    onSettled?.();
  });
  if (wasAllowed !== undefined) {
    return (
      <p role="status">
        <Badge tone={wasAllowed ? 'success' : 'danger'}>
          {wasAllowed ? t.approved : t.declined}
        </Badge>
      </p>
    );
  }
  // The second half of a double click could land on the next approval, unread.
  const answerOnClick = (decision: Decision) => (click: MouseEvent) =>
    click.detail <= 1 && answer.run(decision);
  const rules = listAnsweredRules(action).join(', ');
  return (
    <div class="row">
      <Button variant="primary" icon={Check} busy={answer.isBusy} onClick={answerOnClick('allow')}>
        {t.approve}
      </Button>
      <Button icon={X} onClick={answerOnClick('reject')}>
        {t.decline}
      </Button>
      {rules && (
        <Menu
          label={t.otherAnswers}
          items={[
            { label: t.always(rules), onSelect: () => answer.run('allow_always') },
            { label: t.never(rules), danger: true, onSelect: () => answer.run('never') },
          ]}
        />
      )}
      <input
        class="approval-reason"
        aria-label={t.reason}
        placeholder={t.reason}
        maxLength={MAX_REASON_CHARS}
        value={reason}
        onInput={(event) => setReason(event.currentTarget.value)}
        onKeyDown={({ key, isComposing }) =>
          key === 'Enter' && !isComposing && reason.trim() && answer.run('reject')
        }
      />
    </div>
  );
}
