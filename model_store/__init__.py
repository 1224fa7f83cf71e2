"""What training writes and the service reads: articles, tokens, networks and the bundle."""
