"""What a controller shows of itself: its event log, the evidence for its blocks, and its HTTP server."""
