"""The experiments of `floodward reproduce`, and its report."""
