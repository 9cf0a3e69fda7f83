"""Switches: the batched channel to each, its tables and rules, and the links between them."""
