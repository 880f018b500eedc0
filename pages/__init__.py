"""One file per page. Each only defines functions."""
