import type { Approval } from '#protocol';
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
export interface SandboxAccess {
  workspace: Workspace;
  network?: Network;
}

export interface McpJob extends SandboxAccess {
  key: string;
  /** Whether the job may use any tool whose name starts so. Other servers are left alone. */
  wanted: (prefix: string) => boolean;
}
