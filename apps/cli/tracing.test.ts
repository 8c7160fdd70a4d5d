import { expect, jest, test } from '@jest/globals';
import { startTracing } from './tracing.js';

jest.unstable_mockModule('#base/tracing', () => {
  throw new Error('OpenTelemetry was loaded.');
});

const OTEL_EXPORTER_OTLP_ENDPOINT = 'http://127.0.0.1:1';

test.each([
  [{ OTEL_SERVICE_NAME: 'errand' }, /^$/],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_SDK_DISABLED: 'TRUE' }, /^$/],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_TRACES_EXPORTER: 'none' }, /^$/],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, /must be http\/protobuf/],
  [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'collector:4318' }, /must be a URL/],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_HEADERS: 'a=b,Key: c==' }, /name=value/],
])('loads nothing with %j', async (variables, warning) => {
  const warnings = [];
  const logger = { warn: (message) => warnings.push(message) };
  expect(await startTracing({ variablesStartingWith: () => variables }, logger)).toBeUndefined();
  expect(warnings.join()).toMatch(warning);
});
