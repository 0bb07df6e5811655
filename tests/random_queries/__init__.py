"""Random queries over random changes, compared with PostgreSQL, and shrunk when they differ."""
