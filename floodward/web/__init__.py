"""TCP segments to HTTP requests to findings. Nothing here does I/O or reads a clock."""
