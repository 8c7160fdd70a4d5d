// What a person can do to a job: cancel, retry, copy, delete and steer it.
import { CircleStop, RotateCw, SendHorizontal, Terminal, Trash2 } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { hasEnded, type Job } from '#protocol';
import { apiUrl } from '../lib/api.js';
import { clientFor, mayChange } from '../lib/auth.js';
import { useTask } from '../lib/load.js';
import { href, navigate } from '../lib/router.js';
import { sendOnce } from '../lib/send-once.js';
import { Button, Checkbox, confirm, copyText, Menu, toast } from '../ui/index.js';
import { toCurl } from './curl.js';
import { jobHref } from './parts.js';
import { useSecrets } from './secrets.js';
import { t } from './texts.js';

export function JobActions({ job }: { job: Job }): VNode {
  const { jobs } = clientFor(job.key);
  const secrets = useSecrets(job);
  const cancel = useTask(async () => {
    if (await confirm(t.job.cancelQuestion)) await jobs.cancel(job.id);
  });
  const retry = useTask(async () => {
    const changes = await secrets.obtain();
    if (!changes) return;
    const request = { with: changes };
    navigate(
      jobHref(await sendOnce([job.id, request], (once) => jobs.retry(job.id, request, once))),
    );
  });
  const remove = useTask(async () => {
    if (!(await confirm(t.job.deleteQuestion))) return;
    await jobs.delete(job.id);
    navigate(href('/jobs'), { replace: true });
  });
  const copy = useTask(async () => {
    const { command, omitted } = toCurl(apiUrl('v1/jobs'), await jobs.request(job.id));
    await copyText(command);
    toast(omitted.length > 0 ? t.job.copiedWithout(omitted.join(', ')) : t.job.copied);
  });
  const isOver = hasEnded(job.status);
  const isMine = mayChange(job.key);
  return (
    <>
      <Button icon={Terminal} onClick={() => copy.run()}>
        {t.job.copyCurl}
      </Button>
      {isMine && !isOver && (
        <Button icon={CircleStop} busy={cancel.isBusy} onClick={() => cancel.run()}>
          {t.job.cancel}
        </Button>
      )}
      {isMine && isOver && (
        <>
          <Button icon={RotateCw} busy={retry.isBusy} onClick={() => retry.run()}>
            {t.job.retry}
          </Button>
          <Menu
            label={t.job.more}
            items={[
              {
                label: t.job.deleteQuestion.action,
                icon: Trash2,
                danger: true,
                onSelect: remove.run,
              },
            ]}
          />
        </>
      )}
      {secrets.dialog}
    </>
  );
}

/** Sends a live job a message. To one that has ended, the message makes a follow-up. */
export function Steer({ job }: { job: Job }): VNode {
  const [text, setText] = useState('');
  const [interrupt, setInterrupt] = useState(false);
  const secrets = useSecrets(job);
  const isOver = hasEnded(job.status);
  const send = useTask(async () => {
    if (!text.trim()) return;
    const changes = isOver ? await secrets.obtain() : {};
    if (!changes) return;
    const message = { text, interrupt, with: changes };
    const reached = await sendOnce([job.id, message], (once) =>
      clientFor(job.key).jobs.message(job.id, message, once),
    );
    setText((typed) => (typed === text ? '' : typed));
    if (reached.id !== job.id) navigate(jobHref(reached));
  });
  const label = isOver ? t.job.followUp : t.job.steer;
  return (
    <div class="steer">
      <textarea
        rows={2}
        aria-label={label}
        placeholder={label}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
          event.preventDefault();
          send.run();
        }}
      />
      <div class="row">
        {!isOver && <Checkbox label={t.job.interrupt} checked={interrupt} onValue={setInterrupt} />}
        <Button
          small
          variant="primary"
          icon={SendHorizontal}
          busy={send.isBusy}
          disabled={!text.trim()}
          onClick={() => send.run()}
        >
          {t.job.send}
        </Button>
      </div>
      {secrets.dialog}
    </div>
  );
}
