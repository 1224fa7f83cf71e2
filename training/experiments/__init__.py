"""Both papers' tables on any data set. Each variant is a row, made of the product's own parts."""
