"""The HTTP server's paths. docs/api.md describes them."""

import threading
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

import msgspec
from flask import Blueprint, Flask, Response, request, send_file
from prometheus_client.exposition import choose_encoder
from werkzeug.exceptions import BadRequest, HTTPException

from floodward.console import actions, allowing, guard
from floodward.console.metrics import Counts
from floodward.console.shapes import Done
from floodward.console.site import Site, UnknownError
from floodward.console.view import View
from floodward.errors import FloodwardError
from floodward.state.folder import UnansweredError

MAX_BODY_BYTES = 4096
FRESH_FOR_S = 0.25

_ON_BLOCK = {"unblock": actions.unblock, "mistake": actions.mistake}
_ON_SENDER = {"unblock": actions.unblock, "allow": allowing.allow, "disallow": allowing.disallow}


class _Who(msgspec.Struct, forbid_unknown_fields=True):
    who: str


class _WhoFor(_Who):
    seconds: Annotated[float, msgspec.Meta(gt=0)] | None = None


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")


def _body[Body](kind: type[Body]) -> Body:
    try:
        return msgspec.json.decode(request.get_data(), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadRequest(f'the body must be JSON such as {{"who": "camera"}}: {error}') from error


class _Folder:
    """However many clients ask, the state folder is read a few times a second."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._site: Site | None = None
        self._stale_at = 0.0

    @property
    def site(self) -> Site:
        with self._lock:
            if self._site is None or time.monotonic() >= self._stale_at:
                self._site, self._stale_at = Site([self._path]), time.monotonic() + FRESH_FOR_S
            return self._site

    @property
    def view(self) -> View:
        return self.site.views[0]

    def act(self, action: Callable[..., Done], *arguments: Any) -> Response:
        try:
            return _json(action(Site([self._path]), *arguments))
        finally:
            self._stale_at = 0


def _api(folder: _Folder, token: str) -> Blueprint:
    api = Blueprint("api", __name__, url_prefix="/api/v1")
    api.before_request(lambda: guard.check_token(token))

    @api.get("/overview")
    def overview() -> Response:
        return _json(folder.view.overview())

    @api.get("/status")
    def status() -> Response:
        return _json(folder.view.controller)

    @api.get("/<any(devices, blocks, alerts, allowed):listing>")
    def records(listing: str) -> Response:
        return _json(getattr(folder.view, listing))

    @api.get("/traffic")
    def traffic() -> Response:
        return _json(folder.view.traffic(request.args.get("subdomain")))

    @api.get("/blocks/<block_id>")
    def explain(block_id: str) -> Response:
        site = folder.site
        return _json(site.explain(site.block(block_id)))

    @api.get("/blocks/<block_id>/evidence")
    def evidence(block_id: str) -> Response:
        path = actions.evidence(folder.site, block_id)
        response = send_file(path, "application/vnd.tcpdump.pcap", as_attachment=True)
        response.headers["Cache-Control"] = "no-store"
        return response

    @api.post("/blocks/<block_id>/<any(unblock, mistake):action>")
    def act_on_block(block_id: str, action: str) -> Response:
        return folder.act(lambda site: _ON_BLOCK[action](site, site.block(block_id).id))

    @api.post("/<any(unblock, allow, disallow):action>")
    def act_on_sender(action: str) -> Response:
        return folder.act(_ON_SENDER[action], _body(_Who).who)

    @api.post("/block")
    def block() -> Response:
        body = _body(_WhoFor)
        return folder.act(actions.block, body.who, body.seconds)

    @api.post("/devices/<mac>/approve")
    def approve(mac: str) -> Response:
        return folder.act(actions.approve, mac)

    return api


def create_app(path: Path, token: str, host_names: Collection[str], is_alive: Callable[[], bool]) -> Flask:
    app = Flask(__name__, static_folder="pages", static_url_path="")
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES
    app.before_request(lambda: guard.check_site(host_names))
    app.after_request(guard.add_headers)
    folder = _Folder(path)
    app.register_blueprint(_api(folder, token))

    @app.get("/")
    def dashboard() -> Response:
        return app.send_static_file("index.html")

    @app.get("/health")
    @app.get("/healthz")
    def health() -> Response:
        return _json({"status": "ok"}) if is_alive() else _json({"status": "stalled"}, 503)

    @app.get("/metrics")
    def metrics() -> Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return Response(encode(Counts(folder.view.controller)), content_type=content_type)

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        response = _json({"error": error.description}, error.code or 500)
        response.headers.extend(header for header in error.get_headers() if header[0] != "Content-Type")
        return response

    @app.errorhandler(FloodwardError)
    def fail(error: FloodwardError) -> Response:
        status = (
            404 if isinstance(error, UnknownError) else 503 if isinstance(error, UnansweredError) else 400
        )
        return _json({"error": str(error)}, status)

    return app
