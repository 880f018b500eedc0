"""A project's folder: the catalogue of images, the journal, migrations and exports."""
