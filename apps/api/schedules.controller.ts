import {
  Body,
  Delete,
  Get,
  Headers,
  HttpCode,
  Param,
  Patch,
  Post,
  UseInterceptors,
} from '@nestjs/common';
import { ApiResponse } from '@nestjs/swagger';
import { z } from 'zod';
import { Job, type List, listSchema, Schedule, ScheduleChanges, ScheduleRequest } from '#protocol';
import { JsonBody, type UnreadBody } from './http/json-body.js';
import { Access } from './http/key.guard.js';
import { Answers, KeyedController, TakesIdempotencyKey } from './http/openapi.js';
import { Caller, KeyQuery, pageFields } from './http/parameters.js';
import { Reads } from './http/shares.js';

const SchedulesQuery = KeyQuery.extend(pageFields(z.string().max(200), 100));

@KeyedController('v1/schedules')
export class SchedulesController {
  @Post()
  @UseInterceptors(JsonBody)
  @Answers('Create a schedule, which makes a job at each tick', { 201: Schedule })
  @TakesIdempotencyKey('Gives the same schedule for 24 hours')
  async create(
    @Caller() { schedules }: Caller,
    @Body({ schema: ScheduleRequest }) body: UnreadBody<ScheduleRequest>,
    @Headers('Idempotency-Key') idempotencyKey?: string,
  ): Promise<Schedule> {
    return schedules.create(await body.read(), { idempotencyKey });
  }

  @Get()
  @Reads('page')
  @Answers('List schedules, by name', { 200: listSchema(Schedule) })
  list(@Caller(SchedulesQuery) caller: Caller<typeof SchedulesQuery>): Promise<List<Schedule>> {
    return caller.schedules.list(caller.query).firstPage();
  }

  @Get(':name')
  @Answers('Get a schedule', { 200: Schedule })
  get(@Caller() { schedules }: Caller, @Param('name') name: string): Promise<Schedule> {
    return schedules.get(name);
  }

  @Patch(':name')
  @UseInterceptors(JsonBody)
  @Answers('Change, pause or resume a schedule', { 200: Schedule })
  async update(
    @Caller() { schedules }: Caller,
    @Param('name') name: string,
    @Body({ schema: ScheduleChanges }) body: UnreadBody<ScheduleChanges>,
  ): Promise<Schedule> {
    return schedules.update(name, await body.read());
  }

  @Post(':name/run')
  @Answers("Make a schedule's job now, outside its timetable", { 202: Job })
  @TakesIdempotencyKey('Gives the same job for 24 hours')
  run(
    @Caller() { schedules }: Caller,
    @Param('name') name: string,
    @Headers('Idempotency-Key') idempotencyKey?: string,
  ): Promise<Job> {
    return schedules.run(name, { idempotencyKey });
  }

  /** The schedule's own ticks may be what uses up the key's rate. */
  @Delete(':name')
  @Access('unmetered')
  @HttpCode(204)
  @Answers('Delete a schedule. The jobs that it has made go on')
  @ApiResponse({ status: 204, description: 'The schedule is gone' })
  delete(@Caller() { schedules }: Caller, @Param('name') name: string): Promise<void> {
    return schedules.delete(name);
  }
}
