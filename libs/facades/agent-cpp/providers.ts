// agent.cpp has one provider at a time. In errand each model has its own, so choosing a provider
// narrows the models that the key's requests here use.
import { z } from 'zod';
import { DEFAULT_AGENT, ignoreNotFound, type ModelInfo, Refusal } from '#protocol';
import { type AgentCppHost, collect } from './host.js';

/** It serves every model that the config file does not list. */
const DEFAULT_PROVIDER = 'default';

const Switch = z.object({ provider_id: z.string().max(1000) });

interface Catalog {
  /** Those that the key may use. */
  models: ModelInfo[];
  /** What a job gets that names no model, if that is known beforehand. */
  usual: string | undefined;
}

async function readCatalog({ errand, signal, defaultModel }: AgentCppHost): Promise<Catalog> {
  const [models, agent] = await Promise.all([
    collect(errand.models({ signal })),
    errand.agent(DEFAULT_AGENT, { signal }).catch(ignoreNotFound),
  ]);
  return { models, usual: agent?.model ?? defaultModel };
}

function findProvider({ models }: Catalog, model: string | undefined): string {
  return models.find(({ name }) => name === model)?.provider ?? DEFAULT_PROVIDER;
}

async function findCurrent({ choices }: AgentCppHost, catalog: Catalog): Promise<string> {
  return (await choices.read()).provider ?? findProvider(catalog, catalog.usual);
}

export async function listModels(host: AgentCppHost): Promise<object> {
  const catalog = await readCatalog(host);
  const current = await findCurrent(host, catalog);
  const own = catalog.models.filter(({ provider }) => provider === current);
  return { object: 'list', data: own.map(({ name }) => ({ id: name, object: 'model' })) };
}

/** Only an admin is told where a provider is and whether it has a key, as on `/v1/config`. */
export async function listProviders(host: AgentCppHost): Promise<object> {
  const { errand, signal } = host;
  const [catalog, { admin }] = await Promise.all([readCatalog(host), errand.me({ signal })]);
  const details = admin ? (await errand.config({ signal })).providers : [];
  const ids = new Set([
    ...details.map(({ name }) => name),
    ...catalog.models.map(({ provider }) => provider),
  ]);
  const providers = [...ids].map((id) => {
    const { origin, has_key, api = 'chat' } = details.find(({ name }) => name === id) ?? {};
    const type = api === 'anthropic' ? api : 'openai';
    return { id, name: id, type, server_address: origin, has_key };
  });
  return { providers, current_provider: await findCurrent(host, catalog) };
}

export async function switchProvider(host: AgentCppHost): Promise<object> {
  const { provider_id } = await host.readJson(Switch);
  const { models } = await readCatalog(host);
  if (!models.some(({ provider }) => provider === provider_id)) {
    const why = `No provider ${provider_id} has a model that this key may use.`;
    const usable = [...new Set(models.map(({ provider }) => provider))].join(', ') || 'none';
    const remedy = 'To add one, list its models under `models` in errand.yaml.';
    throw new Refusal('not_found', `${why} These have: ${usable}. ${remedy}`);
  }
  await host.choices.write('provider', provider_id);
  return { status: 'OK', provider_id };
}

/** The model for a key that has chosen a provider. A prompt never goes to another one in its place. */
export async function chooseModel(
  host: AgentCppHost,
  provider: string,
  asked: string | undefined,
): Promise<string> {
  const catalog = await readCatalog(host);
  const own = catalog.models.filter((model) => model.provider === provider).map(({ name }) => name);
  const wanted = asked ?? catalog.usual;
  // The import gives each provider the same model, as `provider/model`.
  const found = own.find((name) => name === wanted || name === `${provider}/${wanted}`);
  const isUnlisted = provider === DEFAULT_PROVIDER && findProvider(catalog, asked) === provider;
  const model = found ?? (asked === undefined ? own[0] : isUnlisted ? asked : undefined);
  if (model !== undefined) return model;
  const why = `model: the current provider, ${provider}, has no model ${wanted ?? 'at all'}.`;
  const advice = '/api/models lists its models, and /api/provider chooses another.';
  throw new Refusal('invalid_request', `${why} ${advice}`, 'model');
}
