"""What the teaching pages do: the demonstration, the projector, the lesson, the solver."""
