"""Queries of the shapes that TPC-H has, and small tables for them."""
