import { All, Inject, Res } from '@nestjs/common';
import type { LiveConfig } from '#config';
import type * as Mcp from '#facades/mcp';
import { CONFIG } from './context.js';
import { AnyQuery, DoorController, type DoorResponse, Doors } from './http/doors.js';
import { withInlineDiffs } from './http/inline-diffs.js';
import { Access } from './http/key.guard.js';
import { MANIFEST } from './http/manifest.js';
import { Caller } from './http/parameters.js';

const loadMcp = (): Promise<typeof Mcp> => import('#facades/mcp');

@DoorController('mcp', loadMcp)
export class McpController {
  constructor(
    @Inject(CONFIG) private readonly config: LiveConfig,
    private readonly doors: Doors,
  ) {}

  /** Any method but POST gets a 405, which tells a 2025 client that there is no stream to open. */
  @All()
  @Access('unmetered')
  async answer(@Caller(AnyQuery) caller: Caller, @Res() response: DoorResponse): Promise<void> {
    const { answerMcp, isCancel } = await loadMcp();
    const door = await this.doors.openForAnyCall(withInlineDiffs(caller), response, isCancel);
    const { cors_origins, public_url, retention } = this.config.settings();
    const origins = public_url ? [...cors_origins, new URL(public_url).origin] : cors_origins;
    await answerMcp(door, { version: MANIFEST.version, origins, retentionSeconds: retention });
  }
}
