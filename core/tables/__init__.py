"""Tables of features and of choices, as people save them."""
