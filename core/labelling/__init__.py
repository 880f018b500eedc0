"""A person at the cycle: their project, history, curves and exports."""
