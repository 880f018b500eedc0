"""A class of students, each labelling on a phone, and the lecturer who runs it."""
