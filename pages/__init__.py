"""One file per page. Each only defines functions, so a deep link runs nothing."""
