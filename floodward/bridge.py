"""Hands an existing Open vSwitch bridge to a controller, and gives it back as it was."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from floodward import home
from floodward.config import is_loopback
from floodward.errors import FloodwardError
from floodward.versioned import Versioned, read_versioned

VERSION = 2
# The bridge itself names the file, so that any user can detach it, and a namesake never gets its settings.
_MARK = "floodward-saved"
_ANY_OPENFLOW = "--protocols=" + ",".join(f"OpenFlow1{minor}" for minor in range(6))
_FIXED_ID = "other_config:datapath-id"
# In band, hidden rules forward some packets, to a controller or a manager, ahead of admission and blocks.
_NO_IN_BAND = "other_config:disable-in-band"
_UNSET = ["set", []]
_NOT_SETTINGS = ("_uuid", "is_connected", "role", "status")


class Saved(Versioned):
    """A bridge before it was attached. Values are written as ovs-vsctl and ovs-ofctl write them."""

    fail_mode: str
    protocols: str
    has_fixed_id: bool
    controllers: list[dict[str, str]]
    meters: list[str]
    groups: list[str]
    flows: list[str]
    disable_in_band: str = ""


def attach(bridge: str, targets: Sequence[str], folder: Path, allow_plaintext: bool, force: bool) -> Path:
    """Returns the file that holds the earlier settings. Attaching again changes only the controllers."""
    path = _saved_at(bridge)
    for target in targets:
        _check_target(target, allow_plaintext)
    if path is None and not force and (ignored := _ignored_settings(bridge)):
        advice = "\n".join(f"  {line}" for line in ignored)
        raise FloodwardError(f"{bridge} is unchanged, because:\n{advice}\nThen attach it with --force.")
    if path is None or not _controllers(bridge):
        if path is None:
            path = home.make_dir(folder.absolute() / "bridges") / f"{_get(bridge, '_uuid')}.json"
            _write(path, _describe(bridge))
            _vsctl("br-set-external-id", bridge, _MARK, str(path))
        # Otherwise the ID follows the lowest MAC among the ports, and a new one makes every device move.
        _set_key(bridge, _FIXED_ID, _get(bridge, "datapath_id"))
        _empty(bridge)
    _set_key(bridge, _NO_IN_BAND, "true")
    ours = [{"target": json.dumps(target), "max_backoff": "1000"} for target in dict.fromkeys(targets)]
    _configure(bridge, "secure", "OpenFlow13", ours)
    return path


def detach(bridge: str) -> Saved:
    """If this is interrupted, it can be run again."""
    path = _saved_at(bridge)
    if path is None:
        raise FloodwardError(f"{bridge} is not attached")
    saved = _read(path)
    _empty(bridge)
    if not saved.has_fixed_id:
        _set_key(bridge, _FIXED_ID, "")
    _set_key(bridge, _NO_IN_BAND, saved.disable_in_band)
    _configure(bridge, saved.fail_mode, saved.protocols, saved.controllers)  # first: it can wipe the rules
    for meter in saved.meters:
        _ofctl("add-meter", bridge, meter)
    _ofctl("add-groups", bridge, "-", lines=saved.groups)
    # A controller may have added flows by now. Without one, Open vSwitch may have added its default flow.
    _ofctl("add-flows" if saved.controllers else "replace-flows", bridge, "-", lines=saved.flows)
    _vsctl("br-set-external-id", bridge, _MARK)
    path.unlink()
    return saved


def _ignored_settings(bridge: str) -> list[str]:
    """What only the switch's own forwarding obeys, each with what to do about it."""
    own = {bridge, *_vsctl("list-ports", bridge).splitlines()}
    columns = "--columns=name,tag,vlan_mode,trunks,interfaces"
    rows = json.loads(_vsctl("--format=json", columns, "list", "port"))["data"]
    flags, advice = [], []
    for name, tag, mode, trunks, interfaces in sorted(row for row in rows if row[0] in own):
        is_tagged = tag not in (_UNSET, 0) and mode != "trunk"
        if is_tagged and mode in (_UNSET, "access"):
            flags.append(f"--vlan {name}={tag}")
        elif is_tagged or trunks != _UNSET:
            advice.append(f"Port {name} would carry every VLAN as it comes. Restrict them at its other end.")
        if interfaces[0] == "set":
            advice.append(f"OpenFlow sees the members of {name} as separate ports. Use a Linux bond instead.")
    if flags:
        advice.append("OpenFlow ignores VLAN tags. To keep them, give the controller: " + " ".join(flags))
    return advice


def _check_target(target: str, allow_plaintext: bool) -> None:
    kind, _, place = target.partition(":")
    if kind == "unix" and place:
        return
    try:
        address = urlsplit(f"//{place}")
        if kind not in ("tcp", "ssl") or not address.hostname or address.path or address.port == 0:
            raise ValueError
    except ValueError:
        raise FloodwardError(
            f"--controller {target!r}: give tcp:HOST:PORT, ssl:HOST:PORT or unix:PATH"
        ) from None
    if kind == "tcp" and not allow_plaintext and not is_loopback(address.hostname):
        raise FloodwardError(
            f"{address.hostname} is not loopback, so OpenFlow needs TLS: "
            f"give --controller ssl:{place}, or --allow-plaintext openflow"
        )
    if kind == "ssl" and not _vsctl("get-ssl"):
        raise FloodwardError("Open vSwitch has no certificate: run `ovs-vsctl set-ssl KEY CERT CA` first")


def _saved_at(bridge: str) -> Path | None:
    bridges = _vsctl("--real", "list-br").splitlines()
    if bridge not in bridges:
        raise FloodwardError(
            f"there is no bridge {bridge!r}; Open vSwitch has {', '.join(bridges) or 'none'}"
        )
    path = _vsctl("br-get-external-id", bridge, _MARK)
    return Path(path) if path else None


def _describe(bridge: str) -> Saved:
    protocols = _get(bridge, "protocols")
    has_meters = protocols == "[]" or re.search("OpenFlow1[3-5]", protocols)
    return Saved(
        VERSION,
        _get(bridge, "fail_mode"),
        protocols,
        bool(_get(bridge, _FIXED_ID)),
        _controllers(bridge),
        meters=_entries(_ofctl("dump-meters", bridge), "meter=") if has_meters else [],
        groups=_entries(_ofctl("--no-names", "dump-groups", bridge), "group_id="),
        flows=[
            flow.strip() for flow in _ofctl("--no-names", "--no-stats", "dump-flows", bridge).splitlines()
        ],
        disable_in_band=_get(bridge, _NO_IN_BAND),
    )


def _entries(dump: str, start: str) -> list[str]:
    """One line for each entry of a dump, without the headings of its replies."""
    body = re.sub(r"(?m)^\w+ reply.*", "", dump)
    return [" ".join(entry.split()) for entry in re.split(rf"(?m)^ ?(?={start})", body)[1:]]


def _controllers(bridge: str) -> list[dict[str, str]]:
    rows = [_vsctl("list", "controller", row) for row in re.findall(r"[\w-]+", _get(bridge, "controller"))]
    columns = [re.findall(r"(?m)^(\w+) *: (.*)", row) for row in rows]
    return [{name: value for name, value in row if name not in _NOT_SETTINGS} for row in columns]


def _empty(bridge: str) -> None:
    _configure(bridge, "secure", "OpenFlow13", [])
    for command in ("del-flows", "del-groups", "del-meters"):
        _ofctl(command, bridge)


def _configure(bridge: str, fail_mode: str, protocols: str, controllers: list[dict[str, str]]) -> None:
    rows = {f"@row{number}": columns for number, columns in enumerate(controllers)}
    words = ["set", "bridge", bridge, f"fail_mode={fail_mode}", f"protocols={protocols}"]
    words.append(f"controller=[{','.join(rows)}]")
    for row, columns in rows.items():
        words += ["--", f"--id={row}", "create", "controller", *map("=".join, columns.items())]
    _vsctl(*words)


def _write(path: Path, saved: Saved) -> None:
    try:
        with path.open("wb") as file:
            file.write(msgspec.json.format(msgspec.json.encode(saved)))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise FloodwardError(f"cannot save {path} ({error.strerror}); the bridge is unchanged") from error
    os.lchown(path, *home.owner_in(path.parent))


def _read(path: Path) -> Saved:
    try:
        return read_versioned(path, Saved, VERSION)
    except (OSError, ValueError) as error:
        raise FloodwardError(
            f"cannot read the earlier settings in {path} ({error}); the bridge is unchanged. To do without "
            "them: ovs-vsctl del-controller BRIDGE -- del-fail-mode BRIDGE "
            f"-- br-set-external-id BRIDGE {_MARK}"
        ) from error


def _get(bridge: str, column: str) -> str:
    return _vsctl("--if-exists", "get", "bridge", bridge, column)


def _set_key(bridge: str, key: str, value: str) -> None:
    """An empty value removes it."""
    if value:
        _vsctl("set", "bridge", bridge, f"{key}={value}")
    else:
        _vsctl("remove", "bridge", bridge, *key.split(":"))


def _vsctl(*words: str) -> str:
    return _run("ovs-vsctl", *words)


def _ofctl(*words: str, lines: list[str] | None = None) -> str:
    return _run("ovs-ofctl", _ANY_OPENFLOW, *words, stdin="".join(f"{line}\n" for line in lines or []))


def _run(program: str, *words: str, stdin: str = "") -> str:
    if not shutil.which(program):
        raise FloodwardError(f"{program} is missing: sudo apt install openvswitch-switch")
    done = subprocess.run([program, "--timeout=60", *words], input=stdin, capture_output=True, text=True)
    if done.returncode:
        raise FloodwardError(" ".join(done.stderr.split()) + (". Try with sudo" if os.geteuid() else ""))
    return done.stdout.strip()
