"""The generators of the built-in collections. ``scripts/draw_samples.py`` runs them."""
