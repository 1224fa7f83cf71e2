"""The kinds of event, and the one rule that counts them, for the service and training alike."""
