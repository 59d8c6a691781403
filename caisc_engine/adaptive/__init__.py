"""The default method: one mixture of clones over all layers, split only on genetic evidence."""
