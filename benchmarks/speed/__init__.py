"""One module per part of the speed table."""
