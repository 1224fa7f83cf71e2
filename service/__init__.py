"""The online side: a FastAPI service that ranks a live catalogue for each reader."""
