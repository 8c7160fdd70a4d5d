// Sends spans by OTLP. The library reads the standard OTEL_ variables from the process itself.
import { createHash } from 'node:crypto';
import { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { ExportResultCode, parseTraceParent } from '@opentelemetry/core';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import {
  defaultResource,
  detectResources,
  envDetector,
  resourceFromAttributes,
} from '@opentelemetry/resources';
import {
  BasicTracerProvider,
  BatchSpanProcessor,
  type SpanExporter,
} from '@opentelemetry/sdk-trace-base';
import { errorCode, errorMessage } from '../errors.js';
import { unlessAborted, withTimeout } from '../signals.js';
import type { Logger } from '../telemetry/logger.js';
import type { Tracer } from '../telemetry/tracer.js';

const CLOSE_MS = 2000;
/** A model chooses the ids of its calls. With this limit, a bounded queue is bounded in bytes too. */
const MAX_ATTRIBUTE_CHARS = 256;

export function openTracer(version: string, logger: Logger): Tracer {
  // The library takes no ids with a span, so its generator reads those of the span being started.
  let digest = '';
  const provider = new BasicTracerProvider({
    idGenerator: {
      generateTraceId: () => digest.slice(0, 32),
      generateSpanId: () => digest.slice(32, 48),
    },
    resource: defaultResource()
      .merge(resourceFromAttributes({ 'service.name': 'errand', 'service.version': version }))
      .merge(detectResources({ detectors: [envDetector] })),
    spanLimits: { attributeValueLengthLimit: MAX_ATTRIBUTE_CHARS },
    spanProcessors: [new BatchSpanProcessor(reportOutages(new OTLPTraceExporter(), logger))],
  });
  const tracer = provider.getTracer('errand', version);
  return {
    startSpan({ name, seed, parent, isClient, at }) {
      digest = createHash('sha256').update(seed).digest('hex');
      const above = parent && parseTraceParent(parent);
      const span = tracer.startSpan(
        name,
        {
          kind: isClient ? SpanKind.CLIENT : SpanKind.INTERNAL,
          startTime: new Date(at ?? Date.now()),
        },
        above ? trace.setSpanContext(ROOT_CONTEXT, { ...above, isRemote: true }) : ROOT_CONTEXT,
      );
      const { traceId, spanId, traceFlags } = span.spanContext();
      return {
        traceparent: `00-${traceId}-${spanId}-0${traceFlags & 1}`,
        end(attributes, errorType) {
          span.setAttributes({ ...attributes, 'error.type': errorType });
          if (errorType !== undefined) span.setStatus({ code: SpanStatusCode.ERROR });
          span.end(new Date());
        },
      };
    },
    // `reportOutages` has logged a failure by then.
    close: () =>
      withTimeout(undefined, CLOSE_MS, (late) => unlessAborted(provider.shutdown(), late)).catch(
        () => undefined,
      ),
  };
}

/** Logs one line when the collector stops taking spans, and one when it takes them again. */
function reportOutages(exporter: SpanExporter, logger: Logger): SpanExporter {
  let wasTaken = true;
  return {
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        const isTaken = result.code === ExportResultCode.SUCCESS;
        if (isTaken && !wasTaken) logger.info('the collector takes spans again');
        if (!isTaken && wasTaken) {
          const cause = errorMessage(result.error) || errorCode(result.error);
          logger.warn({ cause }, 'the collector takes no spans, so they are lost');
        }
        wasTaken = isTaken;
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  };
}
