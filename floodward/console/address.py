"""The token that opens a controller's HTTP server."""

from pathlib import Path

TOKEN = "token"


def read_token(folder: Path) -> str:
    return (folder / TOKEN).read_text(errors="replace").strip()


def dashboard_link(url: str, folder: Path) -> str:
    """A browser sends no fragment to the server, so the token reaches no log."""
    return f"{url}/#token={read_token(folder)}"
