import { type Command, Option } from 'commander';

/** What commander makes of the flags below. */
export interface CsagentFlags {
  prompt?: string;
  api?: boolean;
  host?: string;
  port?: string;
  apiKey?: string;
  yes?: boolean;
  autoApprove?: boolean;
  mem?: string;
  endpoint?: string;
  modelUrl?: string;
  model?: string;
  codeModel?: string;
  chatModel?: string;
  visionModel?: string;
  route: boolean;
  rules?: string;
  lang?: string;
  explainRouting?: string | true;
  initRouting?: boolean;
  mcp?: string;
  mcpUrl?: string;
  maxRetries?: string;
  retryDelay?: string;
  distill: boolean;
  dryRun?: boolean;
  task?: string;
  quiet?: boolean;
  sandbox?: string;
  config?: string;
  doc?: boolean;
  ui?: boolean;
  leanui?: boolean;
  native?: boolean;
  propmem: boolean;
  prop?: string;
}

const FLAGS = {
  '--prompt <text>': 'work on one request in the current directory, then exit',
  '--api': "serve CSAgent's /api/chat on the current directory",
  '--host <address>': 'the address of --api (localhost)',
  '-p, --port <number>': 'the port of --api (5050)',
  '--api-key <key>': 'the key that clients of --api must send',
  '-y, --yes': 'ask for no approval',
  '--mem <folder>': 'the memory folder (agent_memory)',
  '--endpoint <url>': 'an OpenAI-compatible server; ends in /v1',
  '--model <name>': 'one model for everything',
  '--code-model <name>': 'the model for code',
  '--chat-model <name>': 'the model for general questions',
  '--vision-model <name>': 'the model for images',
  '--no-route': 'always use the code model',
  '--rules <folder>': 'the routing rules (LLMRoutingRules)',
  '--lang <en|fr>': 'the language of routing texts',
  '--explain-routing [message]': 'say which model a message would go to, and why',
  '--init-routing': 'write a folder of routing rules to edit',
  '--mcp <url>': 'an MCP server',
  '--max-retries <number>': 'attempts at a model call, in all (4)',
  '--retry-delay <ms>': 'the wait before the second attempt (500)',
  '--no-distill': 'do not update the summary in the memory folder',
  '--dry-run': 'run no tool',
  '--task <slug>': 'keep a plan and a progress file in .csagent/tasks',
  '-q, --quiet': 'hide tool calls and their results',
  '--sandbox <mode>': 'bwrap or none (none)',
  '--config <file>': "the config file (errand.yaml in the user's config folder)",
  '--doc': 'print the manual of these flags',
};

/** Other spellings, and flags of CSAgent that errand only recognises. */
const HIDDEN_FLAGS = [
  '--auto-approve',
  '--mcp-url <url>',
  '--model-url <url>',
  '--ui',
  '--leanui',
  '--native',
  '--no-propmem',
  '--prop <file>',
];

export function addCsagentFlags(program: Command): void {
  for (const [flag, help] of Object.entries(FLAGS)) program.option(flag, help);
  for (const flag of HIDDEN_FLAGS) program.addOption(new Option(flag).hideHelp());
}
