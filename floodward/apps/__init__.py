"""ryu-manager, and what the two Ryu apps share."""
