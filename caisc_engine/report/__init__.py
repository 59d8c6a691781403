"""The interactive report, and the same figures as files for a paper."""
