"""The types and sums that every stage shares. Nothing here knows of any one layer."""
