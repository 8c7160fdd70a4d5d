import { applyDecorators, Controller, HttpCode, type INestApplication } from '@nestjs/common';
import {
  ApiHeader,
  ApiOperation,
  ApiResponse,
  ApiSecurity,
  DocumentBuilder,
  type OpenAPIObject,
  SwaggerModule,
} from '@nestjs/swagger';
import type { z } from 'zod';
import { ErrorBody } from '#protocol';
import { MANIFEST } from './manifest.js';

export function serveDocs(app: INestApplication): void {
  SwaggerModule.setup('docs', app, () => describe(app), {
    raw: ['json'],
    jsonDocumentUrl: 'openapi.json',
    customSiteTitle: 'errand',
    // The page would otherwise send the document's address to a public validator.
    swaggerOptions: { validatorUrl: null },
  });
}

function describe(app: INestApplication): OpenAPIObject {
  const { version, description } = MANIFEST;
  const base = new DocumentBuilder()
    .setTitle('errand')
    .setDescription(`${description}. Expect new fields, codes and event types.`)
    .setVersion(version)
    .addBearerAuth({ type: 'http', scheme: 'bearer', bearerFormat: 'key' })
    .addApiKey({ type: 'apiKey', in: 'header', name: 'X-API-Key' }, 'header')
    .build();
  return SwaggerModule.createDocument(app, base, {
    operationIdFactory: (controller, method) =>
      `${controller.replace('Controller', '').toLowerCase()}_${method}`,
  });
}

/** Documents a route's JSON by status, and makes the lowest status the one that it answers with. */
export function Answers(summary: string, schemas: Record<number, z.ZodType> = {}): MethodDecorator {
  return applyDecorators(
    HttpCode(Number(Object.keys(schemas)[0] ?? 200)),
    ApiOperation({ summary }),
    ...Object.entries(schemas).map(([status, standardSchema]) =>
      ApiResponse({ status: Number(status), description: summary, standardSchema }),
    ),
    ApiResponse({ status: 'default', description: 'An error', standardSchema: ErrorBody }),
  );
}

/** `description` says what a repeat gives. */
export function TakesIdempotencyKey(description: string): MethodDecorator {
  return ApiHeader({ name: 'Idempotency-Key', required: false, description });
}

export function NeedsKey(): ClassDecorator & MethodDecorator {
  return applyDecorators(ApiSecurity('header'), ApiSecurity('bearer'));
}

/** A controller whose every route is documented as needing a key. */
export function KeyedController(path: string): ClassDecorator {
  return applyDecorators(Controller(path), NeedsKey());
}
