"""The album: the best of a collection under a budget, and handing it on."""
