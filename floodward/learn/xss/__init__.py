"""Training and testing the cross-site scripting model. Needs the `xss` extra."""
