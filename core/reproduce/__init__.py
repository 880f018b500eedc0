"""The studies that `subsetlab reproduce` runs, on one runner."""
