"""A result in a notebook: in an AnnData, as DataFrames, and as matplotlib figures."""
