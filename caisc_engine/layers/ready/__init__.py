"""Evidence that another tool has prepared: copy-number profiles, or distances between cells."""
