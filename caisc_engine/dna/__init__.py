"""The DNA layer: copy number from read counts per bin."""
