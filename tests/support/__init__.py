"""What the end-to-end tests share: sample tables, streams of changes, and comparisons."""
