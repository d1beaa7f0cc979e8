"""Interest functions: how much each state counts in the objective."""
