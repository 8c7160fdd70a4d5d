import { type Message, specOf, type Tool, UNCUT } from '#agent';
import type { Agent } from '#config';
import type { Folder } from '#memory';
import { instructionsFor } from './instructions.js';
import { policyOf, usableTools, withoutPrice } from './rights.js';
import type { Router } from './router.js';
import type { RunOptions } from './run.js';
import type { Services } from './services.js';
import { type Bench, prepareWork, SetupError, termsOf } from './work.js';

export interface Beginning {
  agent: Agent;
  folder: Folder;
  history: Message[];
  bench: Bench;
  /** Asked after the set-up, which a tool's server may need. */
  offered: () => Promise<Tool[]>;
}

/** Sets a job up, and pins in `job.started` all that a later run must find the same. */
export async function startJob(
  services: Services,
  options: RunOptions,
  beginning: Beginning,
): Promise<void> {
  const { input, standing, log, signal } = options;
  const { agent, folder, bench, offered } = beginning;
  const { vision, ...choice } = await chooseModel(services, options, beginning);
  const work = await prepareWork(services, options, bench);
  const tools = (await offered()).map(specOf);
  signal.throwIfAborted();

  const covers = folder.summary?.covers ?? 0;
  const earlier = folder.total - folder.messages.length;
  const extra = [input.extra_instructions, ...termsOf(input)].filter(Boolean).join('\n');
  log.append({
    type: 'job.started',
    data: { worker: services.worker, ...choice },
    private: {
      ...work,
      instructions: instructionsFor(agent, services.sandbox.confined, extra),
      tools,
      usable: usableTools(agent, log),
      policy: policyOf(services.config.settings(), agent, input.approvals),
      standing,
      inherited: input.grant.ancestors,
      options: input.model_options,
      vision,
      cut: {
        ...UNCUT,
        summary: folder.summary,
        summarised: Math.min(Math.max(0, covers - earlier), folder.messages.length),
        archived: folder.position.archived,
      },
    },
  });
  for (const name of folder.damaged) {
    const message = `${name} is unreadable. It counts as empty, and is kept as ${name}.bad.`;
    log.append({ type: 'warning', data: { code: 'memory_damaged', message } });
  }
}

/** Routes the job, within what its key may use and its budget can count. */
async function chooseModel(
  { router, config }: Services,
  { input, signal }: RunOptions,
  { agent, history }: Beginning,
): ReturnType<Router> {
  const { models, needsPrice } = input.grant;
  const isAllowed = (model: string): boolean => models?.includes(model) ?? true;
  const explicitModel = input.model ?? agent.model;
  const request = { prompt: input.prompt, explicitModel, fallback: models?.[0], history };
  const routed = await router(request, signal);
  const choice =
    models?.[0] === undefined || isAllowed(routed.model)
      ? routed
      : {
          ...routed,
          model: models[0],
          profile: 'explicit' as const,
          reason: "the first of the key's models",
        };

  const isCounted = needsPrice || input.limits.usd !== undefined;
  const unpriced = (model: string): string | undefined =>
    isCounted ? withoutPrice(config.settings(), model) : undefined;
  const culprit = unpriced(choice.model);
  if (culprit !== undefined) {
    throw new SetupError(
      `The model ${culprit} has no price, so a limit in dollars cannot be kept.`,
    );
  }
  const sees = isAllowed(choice.vision) && unpriced(choice.vision) === undefined;
  return { ...choice, vision: sees ? choice.vision : choice.model };
}
