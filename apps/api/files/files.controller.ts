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
import { type List, listSchema, SessionName, WorkspaceFile, WorkspacePath } from '#protocol';
import { Caller, keyToRead, ReadQuery } from '../auth/caller.js';
import { Answers, NeedsKey } from '../http/openapi.js';
import { NoQuery, pageLimit } from '../http/queries.js';
import { parseNamed } from '../http/schema.pipe.js';
import { FilesService } from './files.service.js';

const FilesQuery = ReadQuery.extend({
  limit: pageLimit(1000, 10_000),
  after: z.string().max(16_384).optional().describe('The last_id of the page before'),
});
type FilesQuery = z.infer<typeof FilesQuery>;

const BYTES = { type: 'string', format: 'binary' } as const;

function OnPath(route: (path: string) => MethodDecorator): MethodDecorator {
  return applyDecorators(
    route('*path'),
    ApiParam({ name: 'path', type: String, description: 'May hold slashes' }),
  );
}

function pathOf(request: Request): string {
  return parseNamed('path', WorkspacePath, [request.params.path].flat().join('/'));
}

@Controller('v1/sessions/:name/files')
@NeedsKey()
export class FilesController {
  constructor(private readonly files: FilesService) {}

  @Get()
  @Answers("List a workspace's files, by path", { 200: listSchema(WorkspaceFile) })
  list(
    @Caller() caller: ApiKey,
    @Param('name') session: string,
    @Query({ schema: FilesQuery }) query: FilesQuery,
  ): Promise<List<WorkspaceFile>> {
    return this.files.list(keyToRead(caller, query), session, query);
  }

  @OnPath(Get)
  @Answers('Download a file')
  @ApiResponse({
    status: 200,
    description: 'Its bytes',
    content: { 'application/octet-stream': { schema: BYTES } },
  })
  download(
    @Caller() caller: ApiKey,
    @Param('name') session: string,
    @Query({ schema: ReadQuery }) query: ReadQuery,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    return this.files.download(keyToRead(caller, query), session, pathOf(request), response);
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
    return this.files.upload(caller.name, session, pathOf(request), request);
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
    return this.files.delete(caller.name, session, pathOf(request));
  }
}
