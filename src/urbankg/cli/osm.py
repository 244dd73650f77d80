"""Commands: loading OpenStreetMap, and cutting regions."""
