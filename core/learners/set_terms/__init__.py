"""Size, context, variety and branches: the parts that Automatic and SetAwareSVM are built from."""
