"""The switch's tables, the batched channel and the ryu-manager launcher."""
