import { joinConversation, type Log, type Message, applyCut } from '#agent';
import { codeOf, messageOf } from '#base';
import { commitJob, readFolder } from '#memory';
import type { JobInput } from '#protocol';

export function promptMessage({ prompt, images }: JobInput): Message {
  return { role: 'user', content: prompt, ...(images.length > 0 && { images }) };
}

/** Adds what an ended job said and did to its session's memory. Safe to repeat. */
export async function rememberRun(
  job: { id: string; input: JobInput },
  log: Log,
  folders: { memory: string; staging: string },
): Promise<void> {
  const { state } = log;
  const { start, cut } = state;
  if (!start) return;
  try {
    const folder = await readFolder(folders.memory);
    const prompt = promptMessage(job.input);
    const kept = (): Message[] =>
      applyCut(joinConversation([...folder.messages, prompt], state), cut);
    await commitJob(
      folder,
      {
        job: job.id,
        model: start.model,
        messages: [prompt, ...state.messages],
        calls: state.endedCalls,
        cut: cut.clips.length > 0 ? { ...cut, kept: kept() } : undefined,
      },
      folders.staging,
    );
  } catch (error) {
    // The job still has to end, and its log still holds what it did.
    const message = `This job could not be added to the session's memory (${codeOf(error) ?? messageOf(error)}).`;
    log.append({ type: 'warning', data: { code: 'memory_not_saved', message } });
  }
}
