"""Learning curves that other programs wrote: from files to a long table, and from that to arrays."""
