"""Where a request's work waits for a thread, and when it is refused."""
