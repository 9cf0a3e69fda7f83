"""The Ryu apps."""
