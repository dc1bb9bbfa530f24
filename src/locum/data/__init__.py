"""From what the user gave to clean runs: columns, repeats, collinear inputs, failed runs and groups."""
