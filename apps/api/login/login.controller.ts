import { Controller, Delete, Header, HttpCode, Post, Req, Res } from '@nestjs/common';
import { ApiBody, ApiResponse } from '@nestjs/swagger';
import type { Request, Response } from 'express';
import getStream, { MaxBufferError } from 'get-stream';
import { z } from 'zod';
import { publicOrigin } from '#base/http';
import { Login, LoginLink, LoginRequest, parseRequest, Refusal } from '#protocol';
import { Backend } from '../backend.js';
import { STALL_MS } from '../http/download.js';
import { parseObject } from '../http/json-body.js';
import { Access, readSecret } from '../http/key.guard.js';
import { Answers, NeedsKey } from '../http/openapi.js';
import { readLogin, requireOwnPage, setLoginCookie } from './cookie.js';
import { Logins } from './logins.js';

/** Anybody can send this body, so it is far smaller than the others. */
const MAX_BODY_BYTES = 16 * 1024;

const BODY: object = z.toJSONSchema(LoginRequest, { io: 'input', target: 'openapi-3.0' });

@Controller('v1/login')
export class LoginController {
  constructor(
    private readonly logins: Logins,
    private readonly backend: Backend,
  ) {}

  @Post()
  @Access('open')
  @Header('Cache-Control', 'no-store')
  @Answers("Exchange a key, or a link's token, for a cookie and its proof", { 200: Login })
  @ApiBody({ schema: BODY })
  async start(
    @Req() request: Request,
    @Res({ passthrough: true }) response: Response,
  ): Promise<Login> {
    requireOwnPage(request.headers, this.backend.publicUrl);
    const { cookie, ...login } = await this.logins.start(await readBody(request));
    setLoginCookie(response, cookie, this.backend.publicUrl);
    return login;
  }

  @Delete()
  @NeedsKey()
  @Access('unmetered')
  @HttpCode(204)
  @Answers('End the login that the request comes with')
  @ApiResponse({ status: 204, description: 'It has ended' })
  async end(
    @Req() request: Request,
    @Res({ passthrough: true }) response: Response,
  ): Promise<void> {
    const login = readLogin(request.headers, this.backend.publicUrl);
    if (login) await this.logins.end(login.proof);
    setLoginCookie(response, undefined, this.backend.publicUrl);
  }

  @Post('link')
  @NeedsKey()
  @Header('Cache-Control', 'no-store')
  @Answers('Get a link that signs a browser in as this key, once', { 200: LoginLink })
  async link(@Req() request: Request): Promise<LoginLink> {
    const secret = readSecret(request.headers);
    // A login that could make the next one would never end.
    if (secret === undefined) throw new Refusal('forbidden', 'A link needs a key, not a login.');
    if ('key' in request.query)
      throw new Refusal('forbidden', 'A link signs in only the key that asks for it.', 'key');
    const baseUrl = this.backend.publicUrl ?? publicOrigin(request.headers);
    return this.logins.issueLink(baseUrl, await this.logins.requireKey(secret));
  }
}

async function readBody(request: Request): Promise<LoginRequest> {
  const chunks = request.setTimeout(STALL_MS).iterator({ destroyOnReturn: false });
  const text = await getStream(chunks, { maxBuffer: MAX_BODY_BYTES }).catch((error: unknown) => {
    if (!(error instanceof MaxBufferError)) throw error;
    throw new Refusal('too_large', `This body is at most ${MAX_BODY_BYTES / 1024} KB.`);
  });
  return parseRequest(LoginRequest, parseObject([Buffer.from(text)]));
}
