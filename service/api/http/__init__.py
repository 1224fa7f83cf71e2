"""HTTP's plumbing, which all routes share: connections, callers, bodies and errors."""
