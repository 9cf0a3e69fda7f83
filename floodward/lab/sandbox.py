"""Run a command with a network, a process table and an Open vSwitch of its own.

    python -m floodward.lab.sandbox COMMAND...

Nothing inside has a route out. When the command ends, or this process is killed, the kernel removes every
process, interface and bridge that was inside, so there is no clean-up that could be skipped.
"""

import os
import resource
import signal
import socket
import sys
import threading
from pathlib import Path
from typing import NoReturn

import click

from floodward import linux
from floodward.errors import FloodwardError
from floodward.lab import relay, system
from floodward.linux import python_module

FOLDER = Path("/run/floodward")  # in memory, and seen only from inside
RELAY_PORT = 6653
DASHBOARD_PORT = 8080
_PUBLISHED_AT = "FLOODWARD_DASHBOARD"
_SWITCH_FOLDER = Path("/run/openvswitch")
_MARK = FOLDER / "sandbox"
_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGCHLD}
_SENT_BY_TERMINAL = 0x80  # SI_KERNEL


def is_inside() -> bool:
    return _MARK.exists()


def dashboard_url() -> str:
    """From inside: where the machine's own browser reaches the dashboard's port."""
    return os.environ[_PUBLISHED_AT]


def move_inside(controller: relay.Endpoint | None = None, publish: int | None = None) -> None:
    """Start this `floodward` command again in a sandbox of its own. Only that second run returns."""
    if is_inside() and os.getppid() == 1:
        return
    system.require_lab()
    if controller:
        relay.check(controller)
    options = ["--relay", controller[0], str(controller[1])] if controller else []
    options += [] if publish is None else ["--publish", str(publish)]
    command = [*python_module("floodward"), *sys.argv[1:]]
    os.execv(sys.executable, [*python_module(__spec__.name), *options, "--", *command])


def entering(pid: int) -> list[str]:
    """The prefix that runs a command in the sandbox of a process."""
    return ["nsenter", f"--target={pid}", "--net", "--mount", "--pid", f"--wd={Path.cwd()}", "--"]


def _furnish() -> None:
    os.unshare(os.CLONE_NEWNS)
    system.run("mount", "--make-rprivate", "/")
    system.run("mount", "-t", "proc", "proc", "/proc")
    system.run("mount", "-t", "sysfs", "sysfs", "/sys")
    # Covering Open vSwitch's usual folder keeps even a tool with an empty environment from the machine's own.
    for folder in (FOLDER, _SWITCH_FOLDER):
        folder.mkdir(exist_ok=True)
        system.run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", str(folder))
    _MARK.touch()
    system.disable_ipv6()  # or every switch port would chatter at its host
    os.environ.update(dict.fromkeys(("OVS_RUNDIR", "OVS_DBDIR", "OVS_LOGDIR"), str(_SWITCH_FOLDER)))
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))

    daemon = ("--detach", "--pidfile", "--log-file", "-vconsole:err", "-vsyslog:off")
    system.run("ovsdb-tool", "create")
    system.run("ovsdb-server", f"--remote=punix:{_SWITCH_FOLDER}/db.sock", *daemon)
    system.run("ovs-vsctl", "--no-wait", "init")
    system.run("ovs-vswitchd", *daemon)


def _supervise(child: int) -> int:
    """Pass signals on to a child, reap orphans, and return the child's exit status as a shell would."""
    while True:
        received = signal.sigwaitinfo(_SIGNALS)
        if received.si_signo == signal.SIGCHLD:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == child:
                    status = os.waitstatus_to_exitcode(ended[1])
                    return status if status >= 0 else 128 - status
        elif received.si_code != _SENT_BY_TERMINAL or received.si_signo == signal.SIGHUP:
            os.kill(child, received.si_signo)  # Ctrl-C reaches the child by itself


def _be_first_process(command: tuple[str, ...]) -> NoReturn:
    status = 1
    try:
        linux.die_with_parent()
        signal.pthread_sigmask(signal.SIG_SETMASK, ())  # the daemons inherit the mask
        _furnish()
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        defaults = _SIGNALS | {signal.SIGPIPE}
        child = os.posix_spawnp(command[0], command, os.environ, setsigmask=(), setsigdef=defaults)
        status = _supervise(child)
    except SystemExit as stop:
        status = int(stop.code or 0)
    except (FloodwardError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
    finally:
        os._exit(status)


def _open_entrance(port: int) -> socket.socket:
    try:
        entrance = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise FloodwardError(
            f"port {port} cannot show the dashboard: {os.strerror(error.errno or 0)}"
        ) from error
    os.environ[_PUBLISHED_AT] = f"http://127.0.0.1:{entrance.getsockname()[1]}"
    return entrance


def _relay(listener: socket.socket, goal: relay.Endpoint) -> None:
    """To a goal in the network that this thread is in now: a new thread stays where it was made."""
    threading.Thread(target=relay.serve, args=(listener, goal), daemon=True).start()


def run(command: tuple[str, ...], controller: relay.Endpoint | None, publish: int | None) -> int:
    system.require_lab()
    system.make_room_for_neighbours()
    entrance = None if publish is None else _open_entrance(publish)
    os.environ["PATH"] = linux.search_path()
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    for number in _SIGNALS - {signal.SIGCHLD}:  # the first process of a namespace gets only those it handles
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    outside = [os.open(f"/proc/self/ns/{kind}", os.O_RDONLY) for kind in ("net", "pid")]
    try:
        os.unshare(os.CLONE_NEWNET)
    except PermissionError as error:
        raise FloodwardError(
            "the lab may not make namespaces here; a container needs --privileged"
        ) from error
    system.run("ip", "link", "set", "lo", "up")
    listener = socket.create_server(("127.0.0.1", RELAY_PORT)) if controller else None
    os.unshare(os.CLONE_NEWPID)
    first_process = os.fork()
    if first_process == 0:
        for descriptor in outside:
            os.close(descriptor)
        if entrance:
            entrance.close()
        _be_first_process(command)
    outside_network, outside_pids = outside
    os.setns(outside_pids)
    if entrance:
        _relay(entrance, ("127.0.0.1", DASHBOARD_PORT))
    os.setns(outside_network)
    if listener and controller:
        _relay(listener, controller)
    return _supervise(first_process)


@click.command(help=__doc__, context_settings={"allow_interspersed_args": False})
@click.option(
    "--relay",
    "controller",
    type=(str, int),
    metavar="HOST PORT",
    help=f"Carry connections to port {RELAY_PORT} inside to this controller outside.",
)
@click.option(
    "--publish",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help=f"Carry connections to this loopback port to port {DASHBOARD_PORT} inside. 0 takes a free one.",
)
@click.argument("command", nargs=-1, required=True)
def main(controller: relay.Endpoint | None, publish: int | None, command: tuple[str, ...]) -> None:
    try:
        sys.exit(run(command, controller, publish))
    except (FloodwardError, OSError) as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
