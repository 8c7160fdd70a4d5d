// The sections `providers` and `models`.
import { z } from 'zod';
import { ModelUrl } from '#config';
import { ModelName } from '#protocol';
import { listBots } from './channels.js';
import { type Installation, listNames, parseEntry } from './installation.js';
import type { Report } from './report.js';
import { commentOut, secretLine, section, takeName, toYaml } from './yaml.js';

const Provider = z.object({
  id: z.string(),
  type: z.enum(['openai', 'ollama', 'llama']).default('openai'),
  server_address: z.string().trim(),
  has_key: z.boolean().default(false),
});
type Provider = z.infer<typeof Provider>;

/** Gives undefined if the current provider cannot be imported, since no other may stand in for it. */
export function convertProviders(from: Installation, report: Report): string[] | undefined {
  const { model, providers, server_address, current_provider } = from.settings;
  const entries = providers.length > 0 ? providers : [{ id: 'default', server_address }];
  const ids = entries.map((entry) => Provider.pick({ id: true }).safeParse(entry).data?.id);
  const current = current_provider ? Math.max(0, ids.indexOf(current_provider)) : 0;
  const keyFiles = listNames(from, 'tokens/providers');
  const taken = new Set(['default']);
  const lines: string[] = [];
  const models = new Map<string, object>();

  for (const [index, entry] of entries.entries()) {
    report.attempt(`The provider ${ids[index] ?? index + 1}`, () => {
      const provider = parseEntry(Provider, entry);
      const url = toUrl(provider);
      // The provider `default` also serves the models that the file does not list.
      const name = index === current ? 'default' : takeName(provider.id, 'provider', taken);
      const listed = index === current ? model : parseEntry(ModelName, `${name}/${model}`);
      lines.push(...toYaml({ [name]: { url } }, 1));
      models.set(listed, { provider: name, id: model, tool_protocol: 'text' });
      report.imported.push(`The provider ${provider.id}, as ${name}, with the model ${listed}`);
      if (!provider.has_key && !keyFiles.includes(`${provider.id}.enc`)) return;
      lines.push(...commentOut([secretLine('key', `${name}-key`)]));
      report.leaveOut(
        `The encrypted key of ${provider.id}`,
        `run \`errand secret set ${name}-key\`, and remove the # before that key in errand.yaml`,
      );
    });
  }
  if (!models.has(model)) return undefined;
  for (const { config } of listBots(from)) {
    const own = ModelName.safeParse(config.model).data;
    if (own && !models.has(own)) models.set(own, { provider: 'default', tool_protocol: 'text' });
  }
  return [
    ...toYaml({ model }),
    ...section('providers', lines),
    '',
    "# tool_protocol: text keeps agent.cpp's tags. Remove it for a model that can make tool calls.",
    ...toYaml({ models: Object.fromEntries(models) }),
  ];
}

function toUrl({ type, server_address: address }: Provider): string {
  const base = (address.includes('://') ? address : `http://${address}`).replace(/\/+$/, '');
  const url = type === 'llama' || base.endsWith('/v1') ? base : `${base}/v1`;
  return parseEntry(z.object({ server_address: ModelUrl }), { server_address: url }).server_address;
}
