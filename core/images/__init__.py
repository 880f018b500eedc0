"""Safe decoding and thumbnails."""
