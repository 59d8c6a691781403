"""The SNV layer: evidence from allele counts."""
