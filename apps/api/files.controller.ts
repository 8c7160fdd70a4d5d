import { pipeline } from 'node:stream/promises';
import { Delete, Get, HttpCode, Param, Put, Req, Res } from '@nestjs/common';
import { ApiBody, ApiConsumes, ApiParam, ApiResponse } from '@nestjs/swagger';
import type { Request, Response } from 'express';
import { z } from 'zod';
import { type List, listSchema, PathPrefix, SessionName, WorkspaceFile } from '#protocol';
import { checkUploadSize } from '#service';
import { AnswersBytes, BYTES, sendDownload, STALL_MS, startAttachment } from './http/download.js';
import { Answers, KeyedController } from './http/openapi.js';
import { Caller, KeyQuery, pageFields } from './http/parameters.js';
import { ANSWER_BYTES, Reads, Shares } from './http/shares.js';

const ZIP = 'application/zip';

const ArchiveQuery = KeyQuery.extend({
  prefix: PathPrefix.optional().describe('Only the files whose path starts with this text'),
});
const FilesQuery = ArchiveQuery.extend({
  ...pageFields(z.string().max(16_384), 1000, 10_000),
  shallow: z
    .enum(['true', 'false'])
    .optional()
    .describe('With true, a folder is listed in place of the files in it'),
});

const PathParam = ApiParam({ name: 'path', type: String, description: 'May hold slashes' });

/** Express gives a wildcard as its segments. */
function filePath(request: Request): string {
  return [request.params.path].flat().join('/');
}

@KeyedController('v1/sessions/:name')
export class FilesController {
  constructor(private readonly shares: Shares) {}

  @Get('files')
  @Reads('page')
  @Answers("List a workspace's files, by path", { 200: listSchema(WorkspaceFile) })
  list(
    @Caller(FilesQuery) { files, query }: Caller<typeof FilesQuery>,
    @Param('name') session: string,
  ): Promise<List<WorkspaceFile>> {
    return files.list(session, { ...query, shallow: query.shallow === 'true' }).firstPage();
  }

  @Get('archive')
  @Reads('page')
  @Answers("Download a workspace's files as a zip")
  @AnswersBytes('The zip', ZIP)
  async archive(
    @Caller(ArchiveQuery) { files, query }: Caller<typeof ArchiveQuery>,
    @Param('name') session: string,
    @Res() response: Response,
  ): Promise<void> {
    const { bytes, memoryBytes } = await files.openArchive(session, query);
    if (memoryBytes > ANSWER_BYTES.page) this.shares.resize(response, memoryBytes);
    startAttachment(response, `${session}.zip`, ZIP);
    await pipeline(bytes, response);
  }

  @Get('files/*path')
  @PathParam
  @Answers('Download a file')
  @AnswersBytes('Its bytes')
  async download(
    @Caller() { files }: Caller,
    @Param('name') session: string,
    @Req() request: Request,
    @Res() response: Response,
  ): Promise<void> {
    const path = filePath(request);
    await sendDownload(response, await files.download(session, path), path);
  }

  @Put('files/*path')
  @PathParam
  @Answers('Upload a file of up to 1 GB, making the session if need be', { 200: WorkspaceFile })
  @ApiConsumes('application/octet-stream')
  @ApiBody({ schema: BYTES, required: false })
  upload(
    @Caller() { files }: Caller,
    @Param('name', { schema: SessionName }) session: string,
    @Req() request: Request,
  ): Promise<WorkspaceFile> {
    checkUploadSize(Number(request.header('content-length')));
    // The connection has to outlive a refusal, to carry it.
    const body = request.setTimeout(STALL_MS).iterator({ destroyOnReturn: false });
    return files.write(session, filePath(request), body);
  }

  @Delete('files/*path')
  @PathParam
  @HttpCode(204)
  @Answers('Delete a file')
  @ApiResponse({ status: 204, description: 'It is gone' })
  delete(
    @Caller() { files }: Caller,
    @Param('name') session: string,
    @Req() request: Request,
  ): Promise<void> {
    return files.delete(session, filePath(request));
  }
}
