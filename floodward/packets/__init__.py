"""Bytes to packet batches: headers and capture files."""
