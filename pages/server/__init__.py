"""What the web server does around the pages when it has a class."""
