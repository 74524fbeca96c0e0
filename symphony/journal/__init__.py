"""Records, locks and durable writes."""
