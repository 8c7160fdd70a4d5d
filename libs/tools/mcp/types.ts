import type { Approval, JsonObject } from '#protocol';
import type { Network, Sandbox } from '#sandbox';
import type { Workspace } from '#workspace';

interface Common {
  /** Who shares a connection: the jobs of one key, nobody, or all jobs. */
  scope: 'key' | 'job' | 'shared';
  approval: Approval;
  /** For connecting and listing tools. */
  start_seconds: number;
  /** For a call, since its last sign of progress. */
  timeout_seconds: number;
  /** Its tools are `mcp_<tool>`. At most one server may have this. */
  bare?: boolean;
}

export interface HttpServer extends Common {
  url: string;
  headers: Record<string, string>;
}

export interface StdioServer extends Common {
  command: string;
  args: string[];
  env: Record<string, string>;
  /** Needs the scope `job`. */
  sandbox: boolean;
}

export type McpServer = HttpServer | StdioServer;
export type McpServers = Record<string, McpServer>;

export interface McpOptions {
  sandbox: Sandbox;
  /** Where stdio servers outside the sandbox run: the folder of the config file. */
  folder: string;
  onLog?: (level: 'debug' | 'warn', server: string, message: string) => void;
  /** How long a connection that no job uses is kept, and how many such. */
  idleSeconds?: number;
  maxIdle?: number;
  /** The wait after a server's first failure. It doubles with each further one. */
  retrySeconds?: number;
}

/** What a server in the sandbox may reach. */
export interface Place {
  workspace: Workspace;
  network?: Network;
}

export interface McpJob extends Place {
  key: string;
  /** Whether the job may use any tool whose name starts so. Other servers are left alone. */
  wanted: (prefix: string) => boolean;
}

/** A tool under its server's own name, made fit for a model. */
export interface ListedTool {
  name: string;
  description: string;
  parameters: JsonObject;
}

export interface Listing {
  tools: ListedTool[];
  /** What was left out, and why. */
  warnings: string[];
}

/** What a transport tells its connection. */
export interface Observer {
  log: (line: string) => void;
  /** The connection is of no further use. */
  lost: (failure: Error) => void;
  /** A stream broke, which may or may not mean that the server is gone. */
  cut: () => void;
}

export const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;
