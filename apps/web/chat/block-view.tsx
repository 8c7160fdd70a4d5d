// The parts of a turn: replies, calls, messages and notices.
import { Brain, ShieldCheck, ShieldX, Wrench } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { oneLine } from '#base';
import { callTitle, type Job } from '#protocol';
import { me } from '../lib/auth.js';
import { Markdown } from '../markdown/index.js';
import { ApprovalCard } from '../run/approval-card.js';
import { CallCard } from '../run/call-card.js';
import { Arguments, Output } from '../run/text.js';
import { Badge, CopyButton, Fold, Notice } from '../ui/index.js';
import { Images, UserMessage } from './message.js';
import { t } from './texts.js';
import type {
  Block,
  CallBlock,
  MessageBlock,
  NoticeBlock,
  RememberedCallBlock,
  ReplyBlock,
} from './turn.js';

const WARNING_CHARS = 200;

/** `errand --ui --quiet` shows no steps, and only the calls that ask or fail. */
export function isQuiet(): boolean {
  return me().local?.quiet ?? false;
}

interface BlockViewProps {
  block: Block;
  images: string[] | undefined;
  /** The block's job, if that has ended. */
  ended: Job | undefined;
}

export function BlockView({ block, images, ended }: BlockViewProps): ComponentChildren {
  return useMemo(() => {
    switch (block.type) {
      case 'reply':
        return <Reply {...block} />;
      case 'call':
        return <CallView key={block.call.id} block={block} images={images ?? []} />;
      case 'remembered_call':
        return !isQuiet() && <RememberedCall {...block} images={images ?? []} />;
      case 'message':
        return <SteeringMessage block={block} images={images ?? []} ended={ended} />;
      default:
        return <NoticeView block={block} />;
    }
  }, [block, images, ended]);
}

function Reply({ reasoning, text, isStreaming, model, usage }: ReplyBlock): VNode | null {
  if (!reasoning && !text) return null;
  const isThinking = isStreaming && !text;
  const summary = (
    <>
      <Brain aria-hidden />
      {isThinking ? t.reasoningNow : t.reasoning}
    </>
  );
  return (
    <div class="reply">
      {reasoning && (
        <Fold class="reasoning" summary={summary}>
          <Markdown text={reasoning} streaming={isThinking} />
        </Fold>
      )}
      {text && <Markdown text={text} streaming={isStreaming} />}
      {text && !isStreaming && (
        <div class="reply-facts">
          <CopyButton text={text} label={t.copyReply} />
          {model && <span class="truncate">{model}</span>}
          {usage && <span>{t.inAndOut(usage.input_tokens, usage.output_tokens)}</span>}
        </div>
      )}
    </div>
  );
}

function CallView({ block, images }: { block: CallBlock; images: string[] }): VNode | null {
  const { call, liveOutput, action, decision } = block;
  if (action) return <ApprovalCard key={action.id} action={action} />;
  if (isQuiet() && !decision) {
    if (call.status !== 'error') return null;
    const warning = oneLine(`${callTitle(call)}: ${call.output}`, WARNING_CHARS);
    return <Notice tone="warning">{warning}</Notice>;
  }
  return (
    <div class="turn-call">
      <CallCard call={call} liveOutput={liveOutput} />
      {decision && (
        <Badge
          tone={decision.isAllowed ? 'success' : 'danger'}
          icon={decision.isAllowed ? ShieldCheck : ShieldX}
        >
          {decision.isAllowed ? t.approved : t.declined}
          {decision.by !== me().name && ` (${decision.by})`}
        </Badge>
      )}
      <Images urls={images} />
    </div>
  );
}

function RememberedCall(props: RememberedCallBlock & { images: string[] }): VNode {
  const { call, output, images } = props;
  const summary = (
    <>
      <Wrench class="muted" aria-hidden />
      <span class="call-name">{call.name}</span>
    </>
  );
  return (
    <div class="turn-call">
      <Fold class="panel call" summary={summary}>
        <div class="call-input" tabIndex={0}>
          <Arguments input={call.arguments} />
        </div>
        <Output text={output} />
      </Fold>
      <Images urls={images} />
    </div>
  );
}

interface SteeringMessageProps {
  block: MessageBlock;
  images: string[];
  ended: Job | undefined;
}

function SteeringMessage({ block, images, ended }: SteeringMessageProps): VNode {
  const { text, isDelivered } = block;
  const isUnread = ended?.unread_messages.some((unread) => unread.text === text);
  const note = isUnread ? t.unread : isDelivered ? undefined : t.undelivered;
  return <UserMessage text={text} images={images} note={note} />;
}

function NoticeView({ block }: { block: NoticeBlock }): VNode {
  if (block.type === 'warning') return <Notice tone="warning">{block.message}</Notice>;
  if (block.type === 'escalation') return <Notice>{t.escalated(block.model)}</Notice>;
  const summary = (
    <>
      <span class="call-name grow">{t.stages[block.type]}</span>
      <Badge tone={block.passed ? 'success' : 'danger'}>
        {block.passed ? t.stages.passed : t.stages.failed}
      </Badge>
    </>
  );
  return (
    <Fold class="panel call" summary={summary} open={!block.passed}>
      <Output text={block.output} />
    </Fold>
  );
}
