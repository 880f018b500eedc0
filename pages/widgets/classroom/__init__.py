"""The parts of the lecturer's board."""
