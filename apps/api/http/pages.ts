// The two things here that a browser runs: the console, and the API's reference.
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import compression from 'compression';
import express, { type RequestHandler, Router } from 'express';
import helmet from 'helmet';

const WEB = join(dirname(createRequire(import.meta.url).resolve('#package.json')), 'dist/web');

const SELF = "'self'";
const NONE = "'none'";

/** Whatever a model, a tool or a file gets into a page, it can neither run nor call out. */
const POLICY = {
  defaultSrc: [NONE],
  scriptSrc: [SELF],
  styleSrc: [SELF],
  fontSrc: [SELF],
  connectSrc: [SELF],
  imgSrc: [SELF, 'data:', 'blob:'],
  mediaSrc: ['data:', 'blob:'],
  baseUri: [NONE],
  formAction: [NONE],
  frameAncestors: [NONE],
};

function confine(directives: typeof POLICY): RequestHandler {
  return helmet({
    contentSecurityPolicy: { useDefaults: false, directives },
    // The login's cookie is named after the page that asks for it.
    referrerPolicy: { policy: 'same-origin' },
    xFrameOptions: { action: 'deny' },
    // This would bind every server of the host to HTTPS, which is for its operator to decide.
    strictTransportSecurity: false,
  });
}

export function servePages(): Router {
  const prepare = [confine(POLICY), compression()];
  return (
    Router()
      .get('/', prepare, express.static(WEB))
      // An asset's name holds a hash of its content.
      .use(
        '/assets',
        prepare,
        express.static(join(WEB, 'assets'), { immutable: true, maxAge: '1y', redirect: false }),
      )
      // The reference shares the console's origin, and so could read its proof.
      .use('/docs', confine({ ...POLICY, styleSrc: [SELF, "'unsafe-inline'"] }))
  );
}
