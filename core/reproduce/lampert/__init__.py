"""Lampert's two experiments, on public data in place of the paper's."""
