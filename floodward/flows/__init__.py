"""Packets to connections, and connections to feature rows. No I/O and no clock."""
