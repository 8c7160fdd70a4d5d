import { listRules, ruleUnder } from '#agent';
import { errorMessage, unlessAborted, withTimeout } from '#base';
import {
  type Agent,
  type ApiKey,
  ConfigError,
  type LiveConfig,
  outsideNetwork,
  type Settings,
} from '#config';
import { checkSchema, portableSchema } from '#models/schema';
import {
  DEFAULT_AGENT,
  isEnvTooLarge,
  type JobInput,
  type JobRequest,
  Limits,
  MAX_ENV_BYTES,
  Refusal,
} from '#protocol';
import { resolveAllowed, HostRefusedError } from '#sandbox';
import { isBuiltIn } from '#tools';
import { globProblem } from '#workspace';
import { listEscalation } from './models.js';
import { buildPolicy, findUnpriced } from './permissions.js';

/** A webhook's host that takes longer to resolve is only checked when the webhook is sent. */
const LOOK_UP_MS = 1000;
const SCHEMA_WAIT_MS = 30_000;

/** What a key limits of a request. A local folder has no key, and passes `{}`. */
type KeyLimits = Partial<
  Pick<ApiKey, 'name' | 'agents' | 'models' | 'usd_per_day' | 'webhook_secret' | 'isolatesSessions'>
>;

/** Checks a request against its key and its agent, and gives the input that the job runs with. */
export async function validateRequest(
  config: LiveConfig,
  key: KeyLimits,
  request: JobRequest,
): Promise<JobInput> {
  const settings = config.settings();
  const agent = findAgent(config, key, request.agent ?? DEFAULT_AGENT);
  if (agent.approvers && key.name === undefined) {
    const message = `approvers: the agent ${agent.name} has some, and a local folder has no keys.`;
    throw new Refusal('unsupported', message, 'approvers');
  }
  const limits = limitsUnder(agent, request);
  validateApprovals(settings, agent, request);
  validateModel(settings, key, 'model', limits.usd, request.model ?? agent.model);
  for (const model of listEscalation(agent, request))
    validateModel(settings, key, 'escalate', limits.usd, model);
  validateHistory(request);
  await validateWork(key, request);
  validatePush(request);
  if (request.webhook !== undefined) await validateWebhook(settings, key, request.webhook);

  const {
    session: _session,
    from_session: _source,
    if_busy: _ifBusy,
    webhook: _webhook,
    origin: _origin,
    files,
    ...given
  } = request;
  return {
    ...given,
    agent: given.agent ?? DEFAULT_AGENT,
    limits,
    track_changes:
      given.track_changes ??
      (given.repo !== undefined || files.length > 0 || given.check?.clean === true),
    grant: {
      agents: key.agents,
      models: key.models,
      needsPrice: key.usd_per_day !== undefined,
      ...((request.limits.command_seconds ?? agent.limits.command_seconds) && {
        capsCommands: true,
      }),
      ...(agent.approvers && { hadApprovers: true }),
      ...(key.isolatesSessions && { isolatesSessions: true }),
      ancestors: [],
    },
  };
}

function findAgent(config: LiveConfig, key: KeyLimits, name: string): Agent {
  if (key.agents && !key.agents.includes(name)) throw forbidden('agent', key.agents);
  try {
    const agent = config.agent(name);
    if (agent) return agent;
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    throw invalid('agent', `its file is broken: ${error.message}`);
  }
  throw invalid('agent', `there is no agent ${name}. GET /v1/agents lists them`);
}

function limitsUnder(agent: Agent, { limits }: JobRequest): Limits {
  const ceilings = new Map(Object.entries(agent.limits));
  for (const [name, value] of Object.entries(limits)) {
    const ceiling = ceilings.get(name) ?? Infinity;
    if (value > ceiling) throw invalid(`limits.${name}`, `the agent allows at most ${ceiling}`);
  }
  return Limits.parse({ ...agent.limits, ...limits });
}

function validateApprovals(settings: Settings, agent: Agent, { approvals }: JobRequest): void {
  const policy = buildPolicy(settings, agent, approvals);
  for (const { name, tool, subject, approval: wanted } of listRules(approvals)) {
    if (tool.includes('*')) continue;
    const sample = subject === undefined ? undefined : { text: subject, readings: [] };
    const { approval } = ruleUnder({ ...policy, job: { [name]: wanted } }, tool, sample);
    if (approval !== wanted)
      throw invalid(`approvals.${name}`, `the agent says ${approval}, which a job cannot loosen`);
  }
}

/** A model that routing chooses is checked in the same way when the job starts. */
function validateModel(
  settings: Settings,
  key: KeyLimits,
  field: string,
  usd?: number,
  model?: string,
): void {
  if (model !== undefined && key.models && !key.models.includes(model))
    throw forbidden(field, key.models);
  if (usd === undefined && key.usd_per_day === undefined) return;
  const candidates = model === undefined ? (key.models ?? Object.keys(settings.models)) : [model];
  if (candidates.some((name) => findUnpriced(settings, name) === undefined)) return;
  const culprit =
    model === undefined ? 'no model has a price' : `${findUnpriced(settings, model)} has no price`;
  throw usd === undefined
    ? invalid(field, `${culprit}, and this key has a cap in dollars`)
    : invalid('limits.usd', `${culprit}, so it cannot be kept`);
}

/** History is the start of a conversation, so nothing may get into the session before it. */
function validateHistory({ history, from_session, session, start_at }: JobRequest): void {
  if (!history?.length) return;
  if (from_session) throw invalid('history', 'does not go with from_session, which has its own');
  if (session && start_at) throw invalid('history', 'does not go with both session and start_at');
}

async function validateWork(key: KeyLimits, request: JobRequest): Promise<void> {
  const { result_schema, caller_tools, check, setup, dry_run } = request;
  if (dry_run && (check || setup))
    throw invalid('dry_run', 'does not go with setup or check, which run commands');
  if (isEnvTooLarge({ ...request.plain_env, ...request.env }))
    throw invalid('plain_env', `must be at most ${MAX_ENV_BYTES} bytes together with env`);
  if (setup && isEnvTooLarge({ ...request.plain_env, ...request.env, ...setup.env }))
    throw invalid('setup.env', `must be at most ${MAX_ENV_BYTES} bytes with env and plain_env`);
  if (check?.clean && request.track_changes === false)
    throw invalid('track_changes', 'cannot be false with check.clean');
  const badGlob = check && globProblem(check.protect);
  if (badGlob) throw invalid('check.protect', badGlob);
  for (const [index, { name, parameters }] of caller_tools.entries()) {
    if (isBuiltIn(name) || caller_tools.findIndex((other) => other.name === name) < index) {
      throw invalid(`caller_tools[${index}].name`, `${name} is the name of another tool`);
    }
    try {
      portableSchema(parameters);
    } catch (error) {
      throw invalid(`caller_tools[${index}].parameters`, errorMessage(error));
    }
  }
  const badSchema = result_schema && (await checkSchemaInTurn(key, result_schema));
  if (badSchema) throw invalid('result_schema', badSchema);
}

function validatePush({ push, repo, dry_run, track_changes }: JobRequest): void {
  if (!push) return;
  if (!repo) throw invalid('push', 'needs repo, which says where to push');
  if (dry_run) throw invalid('dry_run', 'does not go with push');
  if (track_changes === false) throw invalid('track_changes', 'cannot be false with push');
  if (push.pull_request && repo.token === undefined)
    throw invalid('push.pull_request', 'needs repo.token');
  if (push.pull_request?.base === push.branch)
    throw invalid('push.pull_request.base', 'must differ from push.branch');
}

function checkSchemaInTurn({ name: key }: KeyLimits, schema: unknown): Promise<string | undefined> {
  const busy = new Refusal('rate_limited', "This key's other schemas are still being checked.");
  return withTimeout(
    undefined,
    SCHEMA_WAIT_MS,
    (signal) => checkSchema(schema, { key, signal }),
    busy,
  );
}

async function validateWebhook(settings: Settings, key: KeyLimits, url: string): Promise<void> {
  if ((key.webhook_secret ?? settings.webhook_secret) === undefined) {
    const needs = "It needs ERRAND_WEBHOOK_SECRET, or the key's webhook_secret";
    throw invalid('webhook', `the server has no secret to sign with. ${needs}`);
  }
  try {
    const lookUp = resolveAllowed({ ...outsideNetwork(settings), key: key.name }, new URL(url));
    await unlessAborted(lookUp, AbortSignal.timeout(LOOK_UP_MS));
  } catch (error) {
    if (error instanceof HostRefusedError) throw invalid('webhook', error.message);
  }
}

function invalid(field: string, why: string): Refusal {
  return new Refusal('invalid_request', `${field}: ${why}`, field);
}

function forbidden(field: string, allowed: string[]): Refusal {
  return new Refusal('forbidden', `${field}: this key may use only ${allowed.join(', ')}`, field);
}
