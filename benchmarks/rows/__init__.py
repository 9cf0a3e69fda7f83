"""One module for each row. Its `measure` takes the options and yields results."""
