import { Inject, Post, Req, Res, UseFilters } from '@nestjs/common';
import {
  ApiBody,
  ApiConsumes,
  ApiOperation,
  ApiParam,
  ApiProduces,
  ApiQuery,
  ApiResponse,
} from '@nestjs/swagger';
import type { Request, Response } from 'express';
import { isFromOtherOrigin } from '#base/http';
import type { LiveConfig } from '#config';
import { answerAudio, ChatRefusal } from '#facades/csagent';
import { ChatQuery, type Chatter, PlainErrorFilter } from './chat.controller.js';
import { CONFIG } from './context.js';
import { BYTES } from './http/download.js';
import { OpenRequests } from './http/open-requests.js';
import { KeyedController } from './http/openapi.js';
import { Caller } from './http/parameters.js';

const IdParam = ApiParam({ name: 'id', type: String });

@KeyedController('api/audio')
@UseFilters(PlainErrorFilter)
@ApiResponse({ status: 'default', description: 'An error, in plain text' })
export class AudioController {
  constructor(
    @Inject(CONFIG) private readonly config: LiveConfig,
    private readonly openRequests: OpenRequests,
  ) {}

  @Post('start')
  @ApiOperation({ summary: 'Begin a recording in a session' })
  @ApiQuery({ name: 'type', type: String, example: 'audio/webm' })
  @ApiResponse({ status: 200, description: 'Its id and path' })
  start(
    @Caller(ChatQuery) caller: Chatter,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    return this.answer(caller, request, response);
  }

  @Post(':id')
  @IdParam
  @ApiOperation({ summary: 'Add a chunk to a recording' })
  @ApiQuery({
    name: 'offset',
    type: Number,
    required: false,
    description: 'The bytes sent before it. With this, a repeat has no further effect',
  })
  @ApiConsumes('application/octet-stream')
  @ApiBody({ schema: BYTES })
  @ApiResponse({ status: 200, description: 'It is stored' })
  append(
    @Caller(ChatQuery) caller: Chatter,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    return this.answer(caller, request, response);
  }

  @Post(':id/transcribe')
  @IdParam
  @ApiOperation({ summary: 'Transcribe a recording, and save the text beside it' })
  @ApiQuery({ name: 'lang', type: String, required: false })
  @ApiProduces('text/event-stream')
  @ApiResponse({ status: 200, description: 'Its progress, and then the text or an error' })
  transcribe(
    @Caller(ChatQuery) caller: Chatter,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    return this.answer(caller, request, response);
  }

  private answer(caller: Chatter, request: Request, response: Response): Promise<void> {
    const { cors_origins, public_url, variable } = this.config.settings();
    const isListed = cors_origins.some((one) => one === '*' || one === request.headers.origin);
    if (!isListed && isFromOtherOrigin(request.headers, public_url))
      throw new ChatRefusal(403, 'Forbidden origin');
    const host = {
      files: caller.files,
      transcribe: caller.transcribe,
      session: caller.query.session,
      keepDays: variable('CSAGENT_AUDIO_KEEP_DAYS'),
      signal: this.openRequests.signalFor(response),
    };
    return answerAudio(host, request, response);
  }
}
