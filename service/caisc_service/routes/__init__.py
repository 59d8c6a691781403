"""Thin routes. Their docstrings are the API's documentation."""
