"""Packet synthesis: NSL-KDD records, attacks and ordinary devices. Nothing here sends."""
