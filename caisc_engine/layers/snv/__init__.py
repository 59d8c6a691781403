"""Somatic variants, from allele counts."""
