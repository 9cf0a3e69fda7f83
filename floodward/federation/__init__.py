"""What controllers tell each other: certified hosts, locations and blocks."""
