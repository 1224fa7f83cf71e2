"""The default store: one SQLite file, shared by the workers of one machine."""
