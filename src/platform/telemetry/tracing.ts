import type { Context, SpanContext } from '@opentelemetry/api';
import { isWaiting, originalOf } from '../errors.js';
import { lazy } from '../lazy.js';

// Spans hold ids, counts and fixed words. Never an account, an address or an error's message.

/** Where every copy of the API finds the app's SDK. Looking here spares an app without one from loading the API. */
const REGISTRY = Symbol.for('opentelemetry.js.api.1');
const TRACEPARENT = /^00-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})$/;

const api = lazy(() => require('@opentelemetry/api') as typeof import('@opentelemetry/api'));

export interface Span {
  /** By which work in another process joins this trace. Undefined while tracing is off. */
  traceparent: string | undefined;
  /** Each name gets the prefix `paidonce.`. */
  set(attributes: Record<string, string | number | undefined>): void;
  fail(errorType: string): void;
}

const NO_SPAN: Span = { traceparent: undefined, set: () => {}, fail: () => {} };

/** Whether the app has registered a tracer provider. */
export function isTracing(): boolean {
  return (globalThis as { [REGISTRY]?: { trace?: unknown } })[REGISTRY]?.trace !== undefined;
}

/** Runs the work in a span. Its parent is that traceparent, or none for null, or by default the app's active span. */
export function traced<Result>(
  name: string,
  work: (span: Span) => Promise<Result>,
  parent?: string | null,
): Promise<Result> {
  if (!isTracing()) return work(NO_SPAN);
  const { trace, SpanStatusCode } = api();
  return trace.getTracer('paidonce').startActiveSpan(`paidonce ${name}`, {}, contextOf(parent), async (started) => {
    const span: Span = {
      traceparent: traceparentOf(started.spanContext()),
      set: (attributes) => {
        for (const [key, value] of Object.entries(attributes))
          if (value !== undefined) started.setAttribute(`paidonce.${key}`, value);
      },
      fail: (errorType) => void started.setAttribute('error.type', errorType).setStatus({ code: SpanStatusCode.ERROR }),
    };
    try {
      return await work(span);
    } catch (error) {
      if (isWaiting(error)) span.set({ outcome: 'waiting' });
      else span.fail(originalOf(error).constructor.name);
      throw error;
    } finally {
      started.end();
    }
  });
}

/** That of the span which is active here, such as the app's own request. */
export function activeTraceparent(): string | undefined {
  return isTracing() ? traceparentOf(api().trace.getActiveSpan()?.spanContext()) : undefined;
}

/** For work that goes into a queue, where it would otherwise run in the trace of the work before it. */
export function inThisTrace<Work extends () => unknown>(work: Work): Work {
  return isTracing() ? api().context.bind(api().context.active(), work) : work;
}

function traceparentOf(span: SpanContext | undefined): string | undefined {
  if (!span || !api().isSpanContextValid(span)) return undefined;
  return `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, '0')}`;
}

function contextOf(parent: string | null | undefined): Context {
  const { context, trace, ROOT_CONTEXT } = api();
  if (parent === undefined) return context.active();
  const [, traceId, spanId, flags] = TRACEPARENT.exec(parent ?? '') ?? [];
  if (!traceId || !spanId) return ROOT_CONTEXT;
  return trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags: Number(`0x${flags}`), isRemote: true });
}
