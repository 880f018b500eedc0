"""Widgets and charts that pages share."""
