"""Faces, blocks, folders and simulated users."""
