"""From what the user names (captures, NSL-KDD files, labels) to schedules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path

import numpy as np

from floodward.errors import FloodwardError
from floodward.lab.addresses import AddressPool
from floodward.lab.from_capture import capture_schedule
from floodward.lab.from_kdd import kdd_schedule, sample_records
from floodward.lab.schedule import Schedule
from floodward.packets.capture import is_capture
from floodward.traffic.kdd_profiles import profile_labels

USUAL_LABELS = ("normal", "neptune", "smurf", "teardrop", "pod", "land", "satan", "portsweep", "ipsweep")
_CAPTURE_SUFFIXES = {".pcap", ".pcapng", ".cap"}


@dataclass(frozen=True)
class Sources:
    files: list[str]
    labels: list[str]
    records: int  # of each label
    seed: int
    attackers: Sequence[IPv4Network | IPv6Network] = ()

    def __post_init__(self) -> None:
        if self.attackers and self.has_records:
            raise FloodwardError("--attacker is for captures; NSL-KDD records have labels")
        if self.labels and self.files and not self.has_records:
            raise FloodwardError(f"{self.labels[0]} is a label of NSL-KDD records, and captures have none")

    @property
    def has_records(self) -> bool:
        return not self.files or not all(map(is_packets, self.files))

    def schedule(self, file: str | None, pool: AddressPool, subdomains: int) -> Schedule:
        """Of one of the files, or of the shipped profiles."""
        if file and is_packets(file):
            return capture_schedule(file, pool, self.attackers)
        rng = np.random.default_rng(self.seed)
        path, labels = (Path(file), self.labels) if file else (None, self.labels or USUAL_LABELS)
        samples = sample_records(path, labels, self.records, rng)
        return kdd_schedule(file or "NSL-KDD profiles", samples, pool, subdomains, rng)

    def __iter__(self) -> Iterator[str | None]:
        yield from self.files
        if not self.files:
            yield None


def is_packets(file: str) -> bool:
    """A pipe cannot be looked at twice, and is taken for a capture."""
    path = Path(file)
    return not path.is_file() or is_capture(path) or not _CAPTURE_SUFFIXES.isdisjoint(path.suffixes)


def split_names(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The files among the names, and the labels."""
    files = [name for name in names if Path(name).exists() and not Path(name).is_dir()]
    labels = list(dict.fromkeys(name.lower() for name in names if name not in files))
    for name in names:
        if name in files or name.lower() in profile_labels():
            continue
        if not name.isidentifier() or Path(name).is_dir():
            raise FloodwardError(f"{name}: {'Is a directory' if Path(name).is_dir() else 'No such file'}")
        if all(map(is_packets, files)):  # a file of records may have labels of its own
            raise FloodwardError(f"{name} is not a file, nor one of the labels {', '.join(profile_labels())}")
    return files, labels
