"""The HTML report of a scan or a replay."""
