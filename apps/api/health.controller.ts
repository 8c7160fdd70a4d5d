import { Controller, Get, Inject, Req, Res } from '@nestjs/common';
import { ApiResponse } from '@nestjs/swagger';
import type { Response } from 'express';
import { z } from 'zod';
import type { Metrics } from '#base/telemetry';
import { Refusal } from '#protocol';
import { Backend } from './backend.js';
import { METRICS } from './context.js';
import { Access, type KeyedRequest } from './http/key.guard.js';
import { Answers, NeedsKey } from './http/openapi.js';

const Health = z.object({ status: z.literal('ok') });
type Health = z.infer<typeof Health>;

const PLAIN_TEXT = { 'text/plain': { schema: { type: 'string' } } };

@Controller()
export class HealthController {
  constructor(
    private readonly backend: Backend,
    @Inject(METRICS) private readonly processMetrics: Metrics,
  ) {}

  @Get('healthz')
  @Access('open')
  @Answers('The process is alive', { 200: Health })
  alive(): Health {
    return { status: 'ok' };
  }

  @Get('readyz')
  @Access('open')
  @Answers('Redis answers', { 200: Health })
  async ready(): Promise<Health> {
    await this.backend.checkReady();
    return { status: 'ok' };
  }

  @Get('metrics')
  @NeedsKey()
  @Answers("This process's Prometheus metrics, for admin keys")
  @ApiResponse({ status: 200, description: 'The metrics', content: PLAIN_TEXT })
  async metrics(@Req() { user }: KeyedRequest, @Res() response: Response): Promise<void> {
    if (!user.admin) throw new Refusal('forbidden', 'Only an admin key can read the metrics.');
    const { registry } = this.processMetrics;
    response.type(registry.contentType).send(await registry.metrics());
  }
}
