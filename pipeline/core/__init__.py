"""What every layer stands on: limits, random streams, fingerprints of code, and users' plugins."""
