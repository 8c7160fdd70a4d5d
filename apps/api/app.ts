import 'reflect-metadata';
import type { DynamicModule } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { NestExpressApplication } from '@nestjs/platform-express';
import { stringifyJson } from '#base';
import type { Context } from './context.js';
import { observeRequests } from './http/observe.js';
import { serveDocs } from './http/openapi.js';
import { servePages } from './http/pages.js';
import { closeUnsentResponses } from './http/pipelining.js';

/** Gives an app that is ready for requests, and does not listen yet. */
export async function createApp(
  module: DynamicModule,
  { metrics, logger }: Context,
  corsOrigins: string[] = [],
): Promise<NestExpressApplication> {
  const app = await NestFactory.create<NestExpressApplication>(module, {
    logger: false,
    abortOnError: false,
    // Bodies are read after the key has been checked.
    bodyParser: false,
  });
  app.disable('x-powered-by').disable('etag');
  // A job's result and its calls' arguments may hold integers that Express would not write exactly.
  app.getHttpAdapter().getInstance().response.json = function (body: unknown) {
    return this.type('json').send(stringifyJson(body));
  };
  app.use(closeUnsentResponses);
  app.use(observeRequests(metrics, logger));
  if (corsOrigins.length > 0) {
    const origin = corsOrigins.includes('*') ? '*' : corsOrigins;
    app.enableCors({ origin, exposedHeaders: ['Location', 'Retry-After'], maxAge: 600 });
  }
  app.use(servePages());
  serveDocs(app);
  return app.init();
}
