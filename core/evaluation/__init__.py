"""Protocols, learning curves and significance."""
