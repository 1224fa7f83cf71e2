"""The ranker's counts, terms and weights. Training and serving both compute them here."""
