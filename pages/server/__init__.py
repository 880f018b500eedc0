"""What the web server does around the pages: access, and the students' own page."""
