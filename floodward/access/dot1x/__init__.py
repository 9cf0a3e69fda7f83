"""802.1X: the authenticator, its frames, and the RADIUS servers behind it."""
