"""The routes, by subject. Each parses and delegates."""
