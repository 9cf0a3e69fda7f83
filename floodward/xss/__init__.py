"""Values from HTTP requests to verdicts on cross-site scripting."""
