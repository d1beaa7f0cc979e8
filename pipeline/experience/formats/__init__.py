"""File formats. Each gives a `Table`; what its columns mean is settled in one place for all."""
