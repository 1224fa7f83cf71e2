"""HTTP: routes that parse and delegate, their schemas, and the shape of errors."""
