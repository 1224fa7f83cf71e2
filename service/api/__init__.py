"""The API: its routes, over HTTP's plumbing, over the queues in which work waits."""
