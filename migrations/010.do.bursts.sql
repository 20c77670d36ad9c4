alter table paidonce.stripe_events
  -- When Stripe made the event's object, which says where in a list to look for it.
  add column object_created_at timestamptz,
  -- A renewal's first event waits this long for its payment's, and is not overdue before then.
  add column held_until timestamptz;
