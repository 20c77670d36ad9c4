-- The W3C traceparent of the span that recorded the event, so that its steps join that trace in any process.
-- Null while tracing is off.
alter table paidonce.stripe_events add column traceparent text;
