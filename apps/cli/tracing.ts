import type { Logger, Tracer } from '#base/telemetry';
import type { Settings } from '#config';
import { closeOnCleanup } from './lifecycle.js';
import { version } from './version.js';

/** Loads OpenTelemetry if the standard variables name a collector. */
export async function startTracing(
  settings: Pick<Settings, 'variablesStartingWith'>,
  logger: Logger,
): Promise<Tracer | undefined> {
  const variables = settings.variablesStartingWith('OTEL_');
  const readOption = (name: string): string | undefined =>
    variables[`OTEL_EXPORTER_OTLP_TRACES_${name}`] ?? variables[`OTEL_EXPORTER_OTLP_${name}`];
  const endpoint = readOption('ENDPOINT');
  const isOff =
    variables.OTEL_SDK_DISABLED?.toLowerCase() === 'true' ||
    variables.OTEL_TRACES_EXPORTER === 'none';
  if (endpoint === undefined || isOff) return undefined;

  // A platform may set these variables for all of its programs, so they must not stop errand.
  const problem = findProblem(endpoint, readOption);
  if (problem) {
    logger.warn(`no traces are sent: ${problem}`);
    return undefined;
  }
  // Some may have come from `.env`, which the library does not read.
  Object.assign(process.env, variables);
  const { openTracer } = await import('#base/tracing');
  return closeOnCleanup(openTracer(version, logger));
}

function findProblem(
  endpoint: string,
  readOption: (name: string) => string | undefined,
): string | undefined {
  if (!/^https?:\/\//i.test(endpoint) || !URL.canParse(endpoint))
    return 'OTEL_EXPORTER_OTLP_ENDPOINT must be a URL that starts with http:// or https://';
  if (readOption('PROTOCOL') === 'grpc')
    return "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf, with the collector's HTTP port (usually 4318)";
  // The library would drop `Authorization: Basic …`, or repeat it in an error with its secret.
  const headers = readOption('HEADERS')?.split(',') ?? [];
  if (headers.some((header) => !/^\s*(?:$|[\w.-]+\s*=)/.test(header)))
    return 'OTEL_EXPORTER_OTLP_HEADERS must be pairs of name=value, with commas between them';
  return undefined;
}
