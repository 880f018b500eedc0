"""The one loop: offer a grid, record the pick, update, predict."""
