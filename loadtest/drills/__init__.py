"""Drills that put the service's promises to the test, on servers that they start themselves."""
