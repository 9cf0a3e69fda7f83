"""Where a controller's HTTP server is, and the token that opens it."""

from pathlib import Path

from floodward import state

TOKEN = "token"


def read_token(folder: Path) -> str:
    return (folder / TOKEN).read_text(errors="replace").strip()


def url_of(folder: Path) -> str | None:
    """None unless the folder's controller runs and serves HTTP."""
    urls = [status.url for status in state.read(folder, state.Status) if status.url]
    return urls[0] if urls and state.in_use(folder) else None


def dashboard_link(url: str, folder: Path) -> str:
    """A browser sends no fragment to the server, so the token reaches no log."""
    return f"{url}/#token={read_token(folder)}"
