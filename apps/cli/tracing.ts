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
  const problem = findProblem(endpoint, readOption('PROTOCOL'));
  if (problem) {
    logger.warn(`no traces are sent: ${problem}`);
    return undefined;
  }
  // Some may have come from `.env`, which the library does not read.
  Object.assign(process.env, variables);
  const { openTracer } = await import('#base/tracing');
  return closeOnCleanup(openTracer(version, logger));
}

function findProblem(endpoint: string, protocol: string | undefined): string | undefined {
  if (!/^https?:\/\//i.test(endpoint) || !URL.canParse(endpoint))
    return 'OTEL_EXPORTER_OTLP_ENDPOINT must be a URL that starts with http:// or https://';
  if (protocol === 'grpc')
    return "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf, with the collector's HTTP port (usually 4318)";
  return undefined;
}
