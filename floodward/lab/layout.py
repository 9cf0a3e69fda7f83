"""A Mininet topology, read as subdomains around a backbone."""

import inspect
import runpy
import traceback
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from floodward.errors import FloodwardError

TOPOLOGIES = ("single", "three", "clustered")

Topology = Any  # mininet.topo.Topo


@dataclass(frozen=True)
class Subdomain:
    switches: list[str]
    hosts: list[str]
    backbone_port: str | None

    @property
    def name(self) -> str:
        return self.switches[0]


def load_topology(name_or_path: str, **parameters: int) -> Topology:
    """Build a shipped topology, or the first of `topos` in a file written for `mn --custom`."""
    path = Path(name_or_path)
    if name_or_path in TOPOLOGIES:
        path = Path(str(resources.files("floodward.topologies") / f"{name_or_path}.py"))
    if not path.is_file():
        raise FloodwardError(f"{name_or_path} is neither a file nor one of {', '.join(TOPOLOGIES)}")
    try:
        return _build(path, parameters)
    except FloodwardError:
        raise
    except Exception as error:  # the file is the user's code, and may raise anything
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        place = f"{path.name}, line {frames[-1].lineno}" if frames else path.name
        kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
        raise FloodwardError(f"{place}: {kind}{error}") from error


def _build(path: Path, parameters: dict[str, int]) -> Topology:
    makers = runpy.run_path(str(path)).get("topos")
    if not makers:
        raise FloodwardError(f"{path} has no `topos` dictionary, as mn --custom files do")
    maker = next(iter(makers.values()))
    accepted = inspect.signature(getattr(maker, "build", maker)).parameters
    if unknown := sorted(parameters.keys() - accepted.keys()):
        raise FloodwardError(f"the topology {path.stem} takes no --{unknown[0]}")
    return maker(**parameters)


def backbone_of(topology: Topology) -> str | None:
    return next((name for name in topology.switches() if topology.nodeInfo(name).get("backbone")), None)


def subdomains_of(topology: Topology) -> list[Subdomain]:
    """Each port of the backbone switch leads to one subdomain. Without a backbone there is just one."""
    backbone = backbone_of(topology)
    if not topology.switches() or not topology.hosts():
        raise FloodwardError("the topology needs a switch and a host")
    if backbone is None:
        return [Subdomain(topology.switches(), topology.hosts(), None)]
    neighbours: dict[str, set[str]] = {node: set() for node in topology.nodes()}
    for one, other in topology.links():
        neighbours[one].add(other)
        neighbours[other].add(one)
    subdomains = []
    for edge in (switch for switch in topology.switches() if switch in neighbours[backbone]):
        members = [edge]
        for member in members:
            members += sorted(neighbours[member] - {backbone, *members})
        subdomains.append(
            Subdomain(
                [member for member in members if topology.isSwitch(member)],
                [host for host in topology.hosts() if host in members],
                f"{edge}-eth{topology.port(edge, backbone)[0]}",
            )
        )
    placed = sorted(node for subdomain in subdomains for node in subdomain.switches + subdomain.hosts)
    if placed != sorted(neighbours.keys() - {backbone}):
        raise FloodwardError(
            f"every node must be in a subdomain, and each subdomain linked once to {backbone}"
        )
    return subdomains
