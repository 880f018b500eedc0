"""The private implementation. Only names exported from ``subsetlab`` are public."""
