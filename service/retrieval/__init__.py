"""Ways to find candidates in a large catalogue: by vector and by keyword."""
