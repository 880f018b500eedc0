from support.project_fixtures import labelled, own_home, photos, project  # noqa: F401
