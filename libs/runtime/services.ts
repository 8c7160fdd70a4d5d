import type { LiveConfig } from '#config';
import type { Models } from '#models';
import type { Sandbox } from '#sandbox';
import type { Router } from './router.js';

/** What the runs of one process share. */
export interface Services {
  /** The name in `job.started`. */
  worker: string;
  config: LiveConfig;
  models: () => Models;
  router: Router;
  sandbox: Sandbox;
  hasRoom: () => Promise<boolean>;
}
