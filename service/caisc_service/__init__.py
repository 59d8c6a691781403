"""The HTTP API. It stores files and rows, and never opens an input."""
