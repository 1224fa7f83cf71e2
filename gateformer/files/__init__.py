"""What users bring, for `fit` and `ingest` alike: files of articles and clicks, and feeds."""
