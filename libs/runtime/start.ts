import { type Log, type Message, type PinnedSettings, specOf, type Tool, UNCUT } from '#agent';
import type { Agent } from '#config';
import type { Folder } from '#memory';
import type { JobInput, StandingAnswers } from '#protocol';
import { SetupError } from './environment.js';
import { buildPolicy, findUnpriced, usableTools } from './permissions.js';
import { instructions } from './prompts.js';
import type { ModelChoice } from './router.js';
import type { Services } from './services.js';

/** Routes the job, within what its key may use and its budget can count. */
export async function chooseModel(
  { router, config }: Pick<Services, 'router' | 'config'>,
  input: JobInput,
  agent: Pick<Agent, 'model'>,
  history: Message[],
  signal: AbortSignal,
): Promise<ModelChoice> {
  const { models, needsPrice } = input.grant;
  const isAllowed = (model: string): boolean => models?.includes(model) ?? true;
  const fallback = models?.[0];
  const explicitModel = input.model ?? agent.model;
  const routed = await router({ prompt: input.prompt, explicitModel, fallback, history }, signal);
  const choice: ModelChoice =
    fallback === undefined || isAllowed(routed.model)
      ? routed
      : {
          ...routed,
          model: fallback,
          profile: 'explicit',
          reason: "the first of the key's models",
        };

  const isCounted = needsPrice || input.limits.usd !== undefined;
  const unpriced = (model: string): string | undefined =>
    isCounted ? findUnpriced(config.settings(), model) : undefined;
  const culprit = unpriced(choice.model);
  if (culprit !== undefined) {
    throw new SetupError(
      `The model ${culprit} has no price, so a limit in dollars cannot be kept.`,
    );
  }
  const mayUseVision = isAllowed(choice.vision) && unpriced(choice.vision) === undefined;
  return { ...choice, vision: mayUseVision ? choice.vision : choice.model };
}

interface StartingJob {
  input: JobInput;
  agent: Agent;
  standing: StandingAnswers;
  memory: Folder;
  choice: ModelChoice;
  setUp: Pick<PinnedSettings, 'repo' | 'baseline' | 'protectedFiles'>;
  /** The tools that the model is offered at first. */
  tools: Tool[];
}

/** Writes `job.started`, which pins everything that a later run must find the same. */
export function recordStart(
  { worker, config, sandbox }: Pick<Services, 'worker' | 'config' | 'sandbox'>,
  log: Log,
  { input, agent, standing, memory, choice: { vision, ...choice }, setUp, tools }: StartingJob,
): void {
  const covers = memory.summary?.covers ?? 0;
  const archived = memory.total - memory.messages.length;
  log.append({
    type: 'job.started',
    data: { worker, ...choice },
    private: {
      ...setUp,
      instructions: instructions(agent, input, sandbox.confined),
      tools: tools.map(specOf),
      usable: usableTools(agent, log.state),
      policy: buildPolicy(config.settings(), agent, input.approvals),
      standing,
      inherited: input.grant.ancestors,
      options: input.model_options,
      vision,
      cut: {
        ...UNCUT,
        summary: memory.summary,
        summarised: Math.min(Math.max(0, covers - archived), memory.messages.length),
        archived: memory.position.archived,
      },
    },
  });
  for (const name of memory.damaged) {
    const message = `${name} is unreadable. It counts as empty, and is kept as ${name}.bad.`;
    log.append({ type: 'warning', data: { code: 'memory_damaged', message } });
  }
}
