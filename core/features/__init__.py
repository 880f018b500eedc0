"""Pixels, classic descriptors, pretrained embeddings and their cache."""
