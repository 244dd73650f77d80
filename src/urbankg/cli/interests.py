"""Commands: tile logs, tile images and what their users look for."""
