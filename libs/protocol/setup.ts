// How an errand is set up, as far as a caller may read it. Nothing here can hold a secret.
import { z } from 'zod';
import { Approval } from './actions.js';
import { ToolKind } from './calls.js';

export const ToolInfo = z
  .object({
    name: z.string(),
    description: z.string(),
    source: z.enum(['built_in', 'folder']),
    kind: ToolKind,
    approval: Approval.describe('For a call that no rule on a command or a path covers'),
  })
  .meta({ id: 'Tool' });
export type ToolInfo = z.infer<typeof ToolInfo>;

export const McpServerInfo = z
  .object({
    name: z.string(),
    transport: z.enum(['http', 'stdio']),
    scope: z.enum(['key', 'job', 'shared']).describe('Who shares a connection to it'),
    tool_prefix: z.string().describe("What its tools' names start with"),
    approval: Approval.describe('For those of its tools that no closer rule covers'),
  })
  .meta({ id: 'McpServer' });
export type McpServerInfo = z.infer<typeof McpServerInfo>;

export const AgentDetails = z
  .object({
    name: z.string(),
    description: z.string().nullable(),
    model: z.string().nullable().describe('Null if routing chooses it'),
    escalate: z.array(z.string()),
    limits: z.record(z.string(), z.number()).describe('Those of a job that sets none'),
    approvals: z.record(z.string(), Approval).describe('Its rules, after yolo'),
    network: z.array(z.string()),
    tools: z.array(ToolInfo).describe('By name, without those of MCP servers'),
    mcp_servers: z.array(McpServerInfo).describe('Those that it may use a tool of'),
  })
  .meta({ id: 'AgentDetails' });
export type AgentDetails = z.infer<typeof AgentDetails>;

export const ShownConfig = z
  .object({
    settings: z
      .record(z.string(), z.union([z.string(), z.number(), z.boolean()]))
      .describe('By their names in the config file. One that has no value is left out'),
    providers: z.array(
      z.object({
        name: z.string(),
        origin: z.string().describe('Of its URL, since the rest may hold a secret'),
        api: z.string(),
        has_key: z.boolean(),
        max_concurrent: z.int().nullable(),
      }),
    ),
    models: z.array(
      z.object({
        name: z.string(),
        provider: z.string(),
        id: z.string(),
        context_tokens: z.int().nullable().describe('Null if its server is asked'),
        fallback: z.array(z.string()),
        price: z
          .object({ input: z.number(), output: z.number() })
          .nullable()
          .describe('USD for a million tokens'),
      }),
    ),
  })
  .meta({ id: 'Config' });
export type ShownConfig = z.infer<typeof ShownConfig>;
