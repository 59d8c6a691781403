"""The kinds of evidence. Each owns a folder, and `registry` is the only list of them."""
