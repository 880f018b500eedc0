"""Projects, and the formats that are imported and exported."""
