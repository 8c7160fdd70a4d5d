import { join } from 'node:path';

type SessionRef = Record<'key' | 'name' | 'id', string>;

export interface SessionFolders {
  root: string;
  workspace: string;
  memory: string;
  /** Snapshots and patches. */
  repo: string;
  /** Holds one folder for each claim, and one for uploads. */
  staging: string;
}

export function workspacesFolder(dataFolder: string): string {
  return join(dataFolder, 'sessions');
}

export function sessionFolders(dataFolder: string, { key, name, id }: SessionRef): SessionFolders {
  const root = join(workspacesFolder(dataFolder), key, `${name}.${id}`);
  return {
    root,
    workspace: join(root, 'workspace'),
    memory: join(root, 'memory'),
    repo: join(root, 'repo'),
    staging: join(root, 'staging'),
  };
}

/** Holds a job's archived log and its large inputs. The id's last letter spreads the folders out. */
export function jobFolder(dataFolder: string, job: string): string {
  return join(dataFolder, 'jobs', job.slice(-1), job);
}
