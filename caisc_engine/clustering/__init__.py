"""From layers to clones. Nothing here knows where a layer came from."""
