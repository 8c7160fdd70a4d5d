import {
  applyDecorators,
  Controller,
  Delete,
  Get,
  HttpCode,
  Param,
  Put,
  Query,
  Req,
  Res,
} from '@nestjs/common';
import { ApiBody, ApiConsumes, ApiParam, ApiResponse } from '@nestjs/swagger';
import type { Request, Response } from 'express';
import { z } from 'zod';
import type { ApiKey } from '#config';
import { type List, listSchema, SessionName, WorkspaceFile } from '#protocol';
import { checkUploadSize, Service } from '#service';
import { Caller } from './auth/key.guard.js';
import { AnswersBytes, BYTES, sendDownload, STALL_MS } from './http/download.js';
import { Answers, NeedsKey } from './http/openapi.js';
import { NoQuery, pageLimit, ReadQuery } from './http/parameters.js';

const FilesQuery = ReadQuery.extend({
  limit: pageLimit(1000, 10_000),
  after: z.string().max(16_384).optional().describe('The last_id of the page before'),
});
type FilesQuery = z.infer<typeof FilesQuery>;

function OnPath(route: (path: string) => MethodDecorator): MethodDecorator {
  return applyDecorators(
    route('*path'),
    ApiParam({ name: 'path', type: String, description: 'May hold slashes' }),
  );
}

function filePath(request: Request): string {
  return [request.params.path].flat().join('/');
}

@Controller('v1/sessions/:name/files')
@NeedsKey()
export class FilesController {
  constructor(private readonly service: Service) {}

  @Get()
  @Answers("List a workspace's files, by path", { 200: listSchema(WorkspaceFile) })
  list(
    @Caller() caller: ApiKey,
    @Param('name') session: string,
    @Query({ schema: FilesQuery }) query: FilesQuery,
  ): Promise<List<WorkspaceFile>> {
    return this.service.readAs(caller, query.key).files.list(session, query).firstPage();
  }

  @OnPath(Get)
  @Answers('Download a file')
  @AnswersBytes('Its bytes')
  async download(
    @Caller() caller: ApiKey,
    @Param('name') session: string,
    @Query({ schema: ReadQuery }) query: ReadQuery,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    const path = filePath(request);
    const file = await this.service.readAs(caller, query.key).files.download(session, path);
    await sendDownload(response, file, path);
  }

  @OnPath(Put)
  @Answers('Upload a file of up to 1 GB, making the session if need be', { 200: WorkspaceFile })
  @ApiConsumes('application/octet-stream')
  @ApiBody({ schema: BYTES, required: false })
  upload(
    @Caller() caller: ApiKey,
    @Param('name', { schema: SessionName }) session: string,
    @Query({ schema: NoQuery }) _query: NoQuery,
    @Req() request: Request,
  ): Promise<WorkspaceFile> {
    checkUploadSize(Number(request.header('content-length')));
    // The connection has to outlive a refusal, to carry it.
    const body = request.setTimeout(STALL_MS).iterator({ destroyOnReturn: false });
    return this.service.as(caller).files.write(session, filePath(request), body);
  }

  @OnPath(Delete)
  @HttpCode(204)
  @Answers('Delete a file')
  @ApiResponse({ status: 204, description: 'It is gone' })
  delete(
    @Caller() caller: ApiKey,
    @Param('name') session: string,
    @Query({ schema: NoQuery }) _query: NoQuery,
    @Req() request: Request,
  ): Promise<void> {
    return this.service.as(caller).files.delete(session, filePath(request));
  }
}
