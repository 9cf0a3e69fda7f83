"""Feature rows to votes, and votes to blocks."""
