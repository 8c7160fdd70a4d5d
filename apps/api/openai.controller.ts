import { All, Delete, Get, Param, Post, Res, UseFilters } from '@nestjs/common';
import { Refusal } from '#protocol';
import { Service } from '#service';
import {
  AnyQuery,
  createDoorFilter,
  DoorController,
  type DoorResponse,
  Doors,
} from './http/doors.js';
import { Access } from './http/key.guard.js';
import { Caller } from './http/parameters.js';
import { discountRefusals, noteRefusals } from './http/retry-count.js';

const load = (): Promise<typeof import('#facades/openai')> => import('#facades/openai');

const NotesRefusals = UseFilters(noteRefusals(createDoorFilter(load)));

@DoorController('openai/v1', load)
export class OpenAiController {
  constructor(
    private readonly doors: Doors,
    private readonly service: Service,
  ) {}

  @Get('models')
  async models(@Caller(AnyQuery) errand: Caller, @Res() response: DoorResponse): Promise<void> {
    return (await load()).listModels(this.doors.open(errand, response));
  }

  @Get('models/:id')
  async model(
    @Caller(AnyQuery) errand: Caller,
    @Param('id') id: string,
    @Res() response: DoorResponse,
  ): Promise<void> {
    return (await load()).getModel(this.doors.open(errand, response), id);
  }

  @Post('responses')
  @NotesRefusals
  async respond(@Caller(AnyQuery) errand: Caller, @Res() response: DoorResponse): Promise<void> {
    await discountRefusals(this.service, response.req);
    return (await load()).createResponse(this.doors.open(errand, response));
  }

  @Get('responses/:id')
  async getResponse(
    @Caller(AnyQuery) errand: Caller,
    @Param('id') id: string,
    @Res() response: DoorResponse,
  ): Promise<void> {
    return (await load()).getResponse(this.doors.open(errand, response), id);
  }

  @Delete('responses/:id')
  async deleteResponse(
    @Caller(AnyQuery) errand: Caller,
    @Param('id') id: string,
    @Res() response: DoorResponse,
  ): Promise<void> {
    return (await load()).deleteResponse(this.doors.open(errand, response), id);
  }

  @Post('responses/:id/cancel')
  @Access('unmetered')
  async cancel(
    @Caller(AnyQuery) errand: Caller,
    @Param('id') id: string,
    @Res() response: DoorResponse,
  ): Promise<void> {
    return (await load()).cancelResponse(this.doors.open(errand, response), id);
  }

  @Get('responses/:id/input_items')
  async inputItems(
    @Caller(AnyQuery) errand: Caller,
    @Param('id') id: string,
    @Res() response: DoorResponse,
  ): Promise<void> {
    return (await load()).listInputItems(this.doors.open(errand, response), id);
  }

  @Post('conversations')
  async createConversation(
    @Caller(AnyQuery) errand: Caller,
    @Res() response: DoorResponse,
  ): Promise<void> {
    return (await load()).createConversation(this.doors.open(errand, response));
  }

  @Get('conversations/:id')
  async getConversation(
    @Caller(AnyQuery) errand: Caller,
    @Param('id') id: string,
    @Res() response: DoorResponse,
  ): Promise<void> {
    return (await load()).getConversation(this.doors.open(errand, response), id);
  }

  @Delete('conversations/:id')
  async deleteConversation(
    @Caller(AnyQuery) errand: Caller,
    @Param('id') id: string,
    @Res() response: DoorResponse,
  ): Promise<void> {
    return (await load()).deleteConversation(this.doors.open(errand, response), id);
  }

  @Post('chat/completions')
  @NotesRefusals
  async complete(@Caller(AnyQuery) errand: Caller, @Res() response: DoorResponse): Promise<void> {
    await discountRefusals(this.service, response.req);
    return (await load()).createCompletion(this.doors.open(errand, response));
  }

  @All('{*path}')
  other(): never {
    const routes = '/models, /responses, /conversations and /chat/completions';
    throw new Refusal('not_found', `There is no such route. Of OpenAI's, errand has ${routes}.`);
  }
}
