"""Generates random queries and changes, and compares Freshet's results with PostgreSQL's.

A query whose results differ is shrunk to a small example.
"""
