"""One probabilistic model of a picked subset. docs/automatic.md gives its objective."""
