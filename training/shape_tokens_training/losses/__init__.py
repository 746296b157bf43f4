"""Each model's loss terms, unweighted."""
