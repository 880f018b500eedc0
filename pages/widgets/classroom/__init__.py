"""The parts of the students' page and of the lecturer's board."""
