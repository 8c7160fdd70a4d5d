import {
  type ArgumentsHost,
  Catch,
  Controller,
  type ExceptionFilter,
  Get,
  Inject,
  Post,
  Query,
  Req,
  Res,
  UseFilters,
} from '@nestjs/common';
import {
  ApiBody,
  ApiConsumes,
  ApiOperation,
  ApiProduces,
  ApiQuery,
  ApiResponse,
} from '@nestjs/swagger';
import type { Request, Response } from 'express';
import { z } from 'zod';
import type { Logger } from '#base/telemetry';
import type { ApiKey } from '#config';
import { answerChat, answerConfirm, refuse } from '#facades/csagent';
import { SessionName } from '#protocol';
import { Caller } from '../auth/key.guard.js';
import { LOGGER } from '../context.js';
import { NeedsKey } from '../http/openapi.js';
import { ChatService } from './chat.service.js';

/** This is not strict, because CSAgent ignores parameters that it does not know. */
const ChatQuery = z.object({ session: SessionName.default('chat') });
type ChatQuery = z.infer<typeof ChatQuery>;

const TEXT = { type: 'string' };

@Catch()
class PlainErrorFilter implements ExceptionFilter {
  constructor(@Inject(LOGGER) private readonly logger: Logger) {}

  catch(error: unknown, host: ArgumentsHost): void {
    const request = host.switchToHttp().getRequest<Request>();
    refuse(request, host.switchToHttp().getResponse<Response>(), error, (err) =>
      this.logger.error({ err, path: request.path }, 'a request failed'),
    );
  }
}

@Controller('api')
@NeedsKey()
@UseFilters(PlainErrorFilter)
@ApiResponse({ status: 'default', description: 'An error, in plain text' })
export class ChatController {
  constructor(private readonly chats: ChatService) {}

  @Get('chat')
  @ApiOperation({ summary: "Run a prompt, and follow it in CSAgent's events" })
  @ApiQuery({ name: 'prompt', type: String })
  @ApiQuery({ name: 'task', type: String, required: false })
  @ApiProduces('text/event-stream')
  ask(
    @Caller() caller: ApiKey,
    @Query({ schema: ChatQuery }) { session }: ChatQuery,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    return answerChat(this.chats.host(caller, session, response), request, response);
  }

  @Post('chat')
  @ApiOperation({ summary: "Run a prompt with an image, and follow it in CSAgent's events" })
  @ApiConsumes('multipart/form-data', 'application/x-www-form-urlencoded')
  @ApiBody({
    schema: {
      type: 'object',
      required: ['prompt'],
      properties: { prompt: TEXT, task: TEXT, image: { ...TEXT, format: 'binary' } },
    },
  })
  @ApiProduces('text/event-stream')
  post(
    @Caller() caller: ApiKey,
    @Query({ schema: ChatQuery }) query: ChatQuery,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    return this.ask(caller, query, request, response);
  }

  @Post('confirm')
  @ApiOperation({ summary: 'Answer the pending confirmation: true allows, anything else refuses' })
  @ApiConsumes('text/plain')
  @ApiBody({ schema: { ...TEXT, example: 'true' } })
  @ApiResponse({ status: 200, description: 'ok' })
  confirm(
    @Caller() caller: ApiKey,
    @Query({ schema: ChatQuery }) { session }: ChatQuery,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    return answerConfirm(this.chats.host(caller, session, response), request, response);
  }
}
