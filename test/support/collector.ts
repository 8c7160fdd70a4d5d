// A receiver of OTLP over HTTP. The field numbers are those of opentelemetry-proto's trace.proto.
import { createServer, type IncomingHttpHeaders } from 'node:http';
import { buffer } from 'node:stream/consumers';
import protobuf from 'protobufjs';
import { z } from 'zod';
import { listenOnLoopback, onCleanup, until } from './basics.js';

const ExportRequest = protobuf
  .parse(
    `syntax = "proto3";
    message Request { repeated ResourceSpans resource_spans = 1; }
    message ResourceSpans { Resource resource = 1; repeated ScopeSpans scope_spans = 2; }
    message Resource { repeated KeyValue attributes = 1; }
    message ScopeSpans { repeated Span spans = 2; }
    message KeyValue { string key = 1; AnyValue value = 2; }
    message AnyValue { oneof value { string text = 1; int64 integer = 3; } }
    message Status { int32 code = 3; }
    message Span {
      bytes trace = 1; bytes id = 2; bytes parent = 4; string name = 5; int32 kind = 6;
      fixed64 start = 7; fixed64 end = 8; repeated KeyValue attributes = 9; Status status = 15;
    }`,
  )
  .root.lookupType('Request');

const Id = z.base64().transform((id) => Buffer.from(id, 'base64').toString('hex'));
const Milliseconds = z.number().transform((nanoseconds) => Math.round(nanoseconds / 1e6));
const Attributes = z
  .array(z.object({ key: z.string(), value: z.record(z.string(), z.unknown()) }))
  .transform((all) =>
    Object.fromEntries(all.map(({ key, value }) => [key, value.text ?? value.integer])),
  );
const SentSpan = z.object({
  trace: Id,
  id: Id,
  parent: Id.optional(),
  name: z.string(),
  kind: z.int(),
  start: Milliseconds,
  end: Milliseconds,
  attributes: Attributes,
  status: z.object({ code: z.int().optional() }).optional(),
});
const Sent = z.object({
  resourceSpans: z.array(
    z.object({
      resource: z.object({ attributes: Attributes }),
      scopeSpans: z.array(z.object({ spans: z.array(SentSpan) })),
    }),
  ),
});

export type ReceivedSpan = z.infer<typeof SentSpan> & { service: unknown };

export interface Collector {
  url: string;
  spans: ReceivedSpan[];
  requests: { url?: string; headers: IncomingHttpHeaders; body: Buffer }[];
  /** A number is the status to refuse with. */
  mood: 'takes' | 'hangs' | number;
  hangUp(): void;
  /** Waits for a job's own span. */
  spanOfJob(id: string): Promise<ReceivedSpan>;
}

export async function startCollector(): Promise<Collector> {
  const server = createServer((request, response) => {
    void buffer(request).then((body) => {
      const { mood, spans, requests } = collector;
      requests.push({ url: request.url, headers: request.headers, body });
      if (mood === 'hangs') return;
      if (mood === 'takes') spans.push(...decodeSpans(body));
      response.writeHead(mood === 'takes' ? 200 : mood).end();
    });
  });
  const collector: Collector = {
    url: `http://127.0.0.1:${await listenOnLoopback(server)}`,
    spans: [],
    requests: [],
    mood: 'takes',
    hangUp: () => server.closeAllConnections(),
    spanOfJob: (id) =>
      until(() =>
        collector.spans.find(
          ({ name, attributes }) =>
            name.startsWith('invoke_agent') && attributes['errand.job.id'] === id,
        ),
      ),
  };
  onCleanup(() => server.close().closeAllConnections());
  return collector;
}

function decodeSpans(body: Buffer): ReceivedSpan[] {
  const sent = ExportRequest.toObject(ExportRequest.decode(body), { longs: Number, bytes: String });
  return Sent.parse(sent).resourceSpans.flatMap(({ resource, scopeSpans }) =>
    scopeSpans
      .flatMap(({ spans }) => spans)
      .map((span) => ({ ...span, service: resource.attributes['service.name'] })),
  );
}
