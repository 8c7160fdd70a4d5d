import type { DynamicModule } from '@nestjs/common';
import { APP_FILTER, APP_GUARD, APP_PIPE } from '@nestjs/core';
import { PassportModule } from '@nestjs/passport';
import { Service } from '#service';
import { KeyGuard } from './auth/key.guard.js';
import { KeyStrategy } from './auth/key.strategy.js';
import { CatalogController } from './catalog.controller.js';
import { ChatController } from './chat/chat.controller.js';
import { ChatService } from './chat/chat.service.js';
import { type ApiContext, CONFIG, DISK, KEYS, LOGGER, METRICS, STORE } from './context.js';
import { FilesController } from './files.controller.js';
import { FilesService } from './files/files.service.js';
import { HealthController } from './health.controller.js';
import { ErrorFilter } from './http/error.filter.js';
import { OpenRequests } from './http/open-requests.js';
import { SchemaPipe } from './http/schema.pipe.js';
import { JobsController } from './jobs/jobs.controller.js';
import { JobsService } from './jobs/jobs.service.js';
import { OutputsController } from './jobs/outputs.controller.js';
import { MemoryController } from './memory.controller.js';
import { SessionsController } from './sessions.controller.js';
import { UsageController } from './usage.controller.js';

// oxlint-disable-next-line typescript/no-extraneous-class -- Nest knows a module by its class
class ApiModule {}

export function apiModule({ store, config, keys, disk }: ApiContext): DynamicModule {
  const service = new Service({
    store,
    config,
    keys,
    hasRoom: disk.hasRoom,
    fileOwner: disk.owner,
  });
  return {
    module: ApiModule,
    imports: [PassportModule.register({ session: false })],
    controllers: [
      JobsController,
      SessionsController,
      MemoryController,
      FilesController,
      CatalogController,
      ChatController,
      OutputsController,
      UsageController,
      HealthController,
    ],
    providers: [
      { provide: STORE, useValue: store },
      { provide: CONFIG, useValue: config },
      { provide: KEYS, useValue: keys },
      { provide: Service, useValue: service },
      { provide: LOGGER, useValue: store.logger },
      { provide: METRICS, useValue: store.metrics },
      { provide: DISK, useValue: disk },
      { provide: APP_GUARD, useClass: KeyGuard },
      { provide: APP_PIPE, useClass: SchemaPipe },
      { provide: APP_FILTER, useClass: ErrorFilter },
      KeyStrategy,
      OpenRequests,
      JobsService,
      ChatService,
      FilesService,
    ],
  };
}
