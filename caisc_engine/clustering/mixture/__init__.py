"""The default method: cells as a mixture of clones, over the likelihoods of all layers."""
