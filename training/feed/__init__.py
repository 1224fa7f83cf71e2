"""Replay a log over the whole catalogue, to fit the ranker's weights and to judge its pages."""
