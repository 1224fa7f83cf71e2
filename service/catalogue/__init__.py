"""What a worker holds in memory: the articles, their words and their counts."""
