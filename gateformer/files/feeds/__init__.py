"""A feed or a sitemap as articles: fetching it, its formats, its entries and their dates."""
