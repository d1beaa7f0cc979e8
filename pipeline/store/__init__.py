"""The results folder: paths, dtypes, atomic files, and the reader for notebooks."""
