import type { DynamicModule } from '@nestjs/common';
import { APP_FILTER, APP_GUARD, APP_INTERCEPTOR, APP_PIPE } from '@nestjs/core';
import { PassportModule } from '@nestjs/passport';
import { Keyring, Service, type ServiceOptions } from '#service';
import { CatalogController, UsageController } from './catalog.controller.js';
import { ChatController } from './chat.controller.js';
import { CONFIG, LOGGER, METRICS } from './context.js';
import { FilesController } from './files.controller.js';
import { HealthController } from './health.controller.js';
import { Doors } from './http/doors.js';
import { ErrorFilter } from './http/error.filter.js';
import { KeyGuard, KeyStrategy } from './http/key.guard.js';
import { OpenRequests } from './http/open-requests.js';
import { SchemaPipe } from './http/parameters.js';
import { Shares, SharesInterceptor } from './http/shares.js';
import { FeedController } from './jobs/feed.controller.js';
import { JobsController } from './jobs/jobs.controller.js';
import { OutputsController } from './jobs/outputs.controller.js';
import { SlowReaders } from './jobs/slow-readers.js';
import { SteeringController } from './jobs/steering.controller.js';
import { SchedulesController } from './schedules.controller.js';
import { KeysController, StatusController } from './keys.controller.js';
import { MemoryController, SessionsController } from './sessions.controller.js';

// oxlint-disable-next-line typescript/no-extraneous-class -- Nest knows a module by its class
class ApiModule {}

export function apiModule(options: ServiceOptions): DynamicModule {
  const { store, config } = options;
  return {
    module: ApiModule,
    imports: [PassportModule.register({ session: false })],
    controllers: [
      JobsController,
      FeedController,
      SessionsController,
      MemoryController,
      FilesController,
      SchedulesController,
      CatalogController,
      ChatController,
      OutputsController,
      SteeringController,
      UsageController,
      KeysController,
      StatusController,
      HealthController,
    ],
    providers: [
      { provide: CONFIG, useValue: config },
      { provide: Service, useValue: new Service(options) },
      { provide: Keyring, useValue: options.keyring },
      { provide: LOGGER, useValue: store.logger },
      { provide: METRICS, useValue: store.metrics },
      { provide: APP_GUARD, useClass: KeyGuard },
      { provide: APP_INTERCEPTOR, useClass: SharesInterceptor },
      { provide: APP_PIPE, useClass: SchemaPipe },
      { provide: APP_FILTER, useClass: ErrorFilter },
      KeyStrategy,
      Doors,
      OpenRequests,
      Shares,
      SlowReaders,
    ],
  };
}
