"""Stage four: gathers shards into tables and the manifest, chooses settings, and draws the report."""
