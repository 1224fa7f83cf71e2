"""A feed as articles: fetching it, its formats, its entries and their dates."""
