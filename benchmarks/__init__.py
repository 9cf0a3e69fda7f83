"""Measures Floodward beside its peers. docs/performance.md gives each method."""
