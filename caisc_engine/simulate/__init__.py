"""Simulated samples whose clones are known."""
