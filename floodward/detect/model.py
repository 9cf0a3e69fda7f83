"""Models and their files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from floodward.archive import Arrays, read_archive, require, write_archive
from floodward.detect.inputs import FORMS, Input
from floodward.detect.members import KINDS, Forest, Member
from floodward.detect.vote import Ensemble, pack
from floodward.errors import FloodwardError
from floodward.flows.services import VOCABULARIES

SHIPPED = ("default", "paper")
FORMAT_VERSION = 1
MAX_CLASSES = 255
MAX_INPUTS = 4096
MAX_MEMBERS = 1024
MAX_BYTES = 256 << 20
_LARGEST = float(np.finfo(np.float32).max)


def _is_name(name: object) -> bool:
    return isinstance(name, str) and 0 < len(name) <= 64 and name.isprintable()


def _is_number(number: object) -> bool:
    return isinstance(number, int | float) and abs(number) <= _LARGEST


@dataclass(frozen=True, eq=False)
class Model:
    """A weighted ensemble. One that exists has been checked, and is safe to hand to the kernels."""

    inputs: tuple[Input, ...]
    # Position 0 is "normal".
    classes: tuple[str, ...]
    members: tuple[Member, ...]
    # True if trained on records of ended connections; False if on rows taken when the live engine votes.
    finished_connections: bool
    # With forests, members vote only on rows whose weighted score is above the threshold. Others are normal.
    forests: tuple[Forest, ...] = ()
    threshold: float = 0.0

    def __post_init__(self) -> None:
        require(0 < len(self.inputs) <= MAX_INPUTS, f"a model has 1 to {MAX_INPUTS} inputs")
        require(1 < len(self.classes) <= MAX_CLASSES, f"a model has 2 to {MAX_CLASSES} classes")
        require(0 < len(self.members) <= MAX_MEMBERS, f"a model has 1 to {MAX_MEMBERS} members")
        require(all(map(_is_name, self.classes)), "class names must be short printable text")
        require(len(set(self.classes)) == len(self.classes), "a class is named twice")
        require(self.classes[0] == "normal", "the first class must be 'normal'")
        require(isinstance(self.finished_connections, bool), "finished_connections must be true or false")
        for each in self.inputs:
            require(_is_name(each.column) and each.form in FORMS, f"bad input {each}")
            require(_is_number(each.offset) and _is_number(each.scale), f"bad scaling in {each}")
            words = VOCABULARIES.get(each.column, ())
            require(each.form != "equals" or each.value in words, f"unknown value in {each}")
        require(len(self.forests) <= MAX_MEMBERS, f"a model has at most {MAX_MEMBERS} forests")
        require(_is_number(self.threshold), "the threshold must be a number")
        weights = [member.weight for member in self.members] + [forest.weight for forest in self.forests]
        require(all(_is_number(each) and each >= 0 for each in weights), "weights must be numbers from 0 up")
        for member in self.members:
            member.check(len(self.inputs), len(self.classes))
        for forest in self.forests:
            forest.check(len(self.inputs))
        require(any(member.weight for member in self.members), "no member has any weight")

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads."""
        return tuple(dict.fromkeys(each.column for each in self.inputs))

    def ensemble(self, columns: Sequence[str]) -> Ensemble:
        """Bind the model to rows with these columns, for `vote`."""
        return pack(self.inputs, self.members, self.forests, self.threshold, len(self.classes), columns)


def save_model(model: Model, path: Path) -> None:
    arrays: dict[str, Any] = {}
    members = []
    stored: list[Member | Forest] = [*model.members, *model.forests]
    for position, member in enumerate(stored):
        described = {"kind": type(member).__name__.lower()}
        for field, value in member._asdict().items():
            if isinstance(value, np.ndarray):
                arrays[f"{position}.{field}"] = value
            else:
                described[field] = value
        members.append(described)
    description = {
        "version": FORMAT_VERSION,
        "finished_connections": model.finished_connections,
        "classes": model.classes,
        "vocabularies": {name: words for name, words in VOCABULARIES.items() if name in model.columns},
        "inputs": [each._asdict() for each in model.inputs],
        "members": members,
        **({"threshold": model.threshold} if model.forests else {}),
    }
    write_archive(path, description, arrays)


def _read_member(position: int, described: Mapping[str, Any], arrays: Arrays) -> Member | Forest:
    kind = Forest if described["kind"] == "forest" else KINDS[described["kind"]]
    fields: list[Any] = [
        described[field] if field in described else arrays[f"{position}.{field}"] for field in kind._fields
    ]
    return kind(*fields)


def _read_model(description: Any, arrays: Arrays) -> Model:
    version = description["version"]
    require(version == FORMAT_VERSION, f"its format is version {version!r}, not {FORMAT_VERSION}")
    for name, words in description["vocabularies"].items():
        same_positions = tuple(words) == VOCABULARIES[name][: len(words)]
        require(same_positions, f"it numbers the values of {name} differently; train it again")
    members = [_read_member(*each, arrays) for each in enumerate(description["members"])]
    forests = tuple(member for member in members if isinstance(member, Forest))
    return Model(
        inputs=tuple(Input(**each) for each in description["inputs"]),
        classes=tuple(description["classes"]),
        members=tuple(member for member in members if not isinstance(member, Forest)),
        finished_connections=description["finished_connections"],
        forests=forests,
        threshold=description["threshold"] if forests else 0.0,
    )


def load_model(name_or_path: str | Path) -> Model:
    """Load a shipped model by its name, or a model file."""
    shipped = name_or_path in SHIPPED
    source = resources.files("floodward.models") / f"{name_or_path}.npz" if shipped else Path(name_or_path)
    if not source.is_file():
        raise FloodwardError(f"There is no model at {source}. Give a model file, or {' or '.join(SHIPPED)}.")
    return read_archive(source, "model", MAX_BYTES, _read_model)
