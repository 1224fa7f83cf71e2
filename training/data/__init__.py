"""Readers of articles and impressions, and the columns that they fill."""
