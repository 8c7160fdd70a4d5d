import { chmodSync, chownSync, mkdirSync } from 'node:fs';
import type { Owner } from '#sandbox';

export interface Workspace {
  root: string;
  /** Where files are written before they take their place: outside `root`, best on its file system. */
  staging: string;
  owner: Owner | undefined;
}

const borrowed = new Set<string>();

/** Marks a folder as the user's own, so that this process never changes its mode or owner. */
export function borrowWorkspace(root: string): void {
  borrowed.add(root);
}

export function isBorrowed({ root }: Workspace): boolean {
  return borrowed.has(root);
}

/** Makes the workspace, and restores its permissions if a command has removed them. */
export async function prepareWorkspace({ root, owner }: Workspace): Promise<void> {
  if (borrowed.has(root)) return;
  mkdirSync(root, { recursive: true });
  chmodSync(root, 0o700);
  if (owner) chownSync(root, owner.uid, owner.gid);
}

/** Makes a folder that commands can write in. Its parent must exist. */
export function makeOwned({ owner }: Workspace, path: string): void {
  mkdirSync(path);
  if (owner) chownSync(path, owner.uid, owner.gid);
}
