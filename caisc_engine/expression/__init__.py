"""The CNV layer: copy number from expression."""
