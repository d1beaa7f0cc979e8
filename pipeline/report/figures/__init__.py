"""The figures, each a function that draws on a Matplotlib Axes."""
