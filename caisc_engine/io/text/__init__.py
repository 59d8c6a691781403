"""Delimited text: matrices of numbers, their headers, and the small tables beside them."""
