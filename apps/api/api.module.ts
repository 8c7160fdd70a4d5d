import type { DynamicModule } from '@nestjs/common';
import { APP_FILTER, APP_GUARD, APP_INTERCEPTOR, APP_PIPE } from '@nestjs/core';
import { PassportModule } from '@nestjs/passport';
import type { LiveConfig } from '#config';
import { Keyring, Service } from '#service';
import { A2aController } from './a2a.controller.js';
import { AgentCppController } from './agent-cpp.controller.js';
import { AudioController } from './audio.controller.js';
import { Backend } from './backend.js';
import { CatalogController, UsageController } from './catalog.controller.js';
import { ChatController } from './chat.controller.js';
import { CONFIG, type Context, LOGGER, METRICS } from './context.js';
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
import { LoginController } from './login/login.controller.js';
import { Logins } from './login/logins.js';
import { OpenLogins } from './login/open-logins.js';
import { McpController } from './mcp.controller.js';
import { OpenAiController } from './openai.controller.js';
import { MemoryController, SessionsController } from './sessions.controller.js';

// oxlint-disable-next-line typescript/no-extraneous-class -- Nest knows a module by its class
class ApiModule {}

/** The routes that the service and a local folder's page both have. */
export function apiModule({ backend, logger, metrics }: Context): DynamicModule {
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
      OutputsController,
      SteeringController,
      UsageController,
      KeysController,
      StatusController,
      LoginController,
      HealthController,
    ],
    providers: [
      { provide: Backend, useValue: backend },
      { provide: LOGGER, useValue: logger },
      { provide: METRICS, useValue: metrics },
      { provide: APP_GUARD, useClass: KeyGuard },
      { provide: APP_INTERCEPTOR, useClass: SharesInterceptor },
      { provide: APP_PIPE, useClass: SchemaPipe },
      { provide: APP_FILTER, useClass: ErrorFilter },
      KeyStrategy,
      Doors,
      Logins,
      OpenLogins,
      OpenRequests,
      Shares,
      SlowReaders,
    ],
  };
}

/** The same, and the routes of other programs' protocols. */
export function serviceModule(
  context: Context & { backend: Service },
  config: LiveConfig,
): DynamicModule {
  const { controllers = [], providers = [], ...shared } = apiModule(context);
  return {
    ...shared,
    controllers: [
      ...controllers,
      ChatController,
      AudioController,
      AgentCppController,
      OpenAiController,
      McpController,
      A2aController,
    ],
    providers: [
      ...providers,
      { provide: CONFIG, useValue: config },
      { provide: Service, useValue: context.backend },
      { provide: Keyring, useValue: context.backend.keyring },
    ],
  };
}
