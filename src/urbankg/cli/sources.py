"""Commands: loading POIs, land use and districts from any provider."""
