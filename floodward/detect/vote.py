"""The compiled vote, and the packing of members into the few arrays that it reads."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from floodward.detect.inputs import Input, as_rows, bind_inputs, derive
from floodward.detect.members import KINDS, LEAF, Forest, Member, Network, Tree
from floodward.kernel import Array, Record, kernel, step

NORMAL = 0

_TREE, _LOGISTIC_NETWORK, _RELU_NETWORK, _BAYES = range(4)
# `start` is the member's place in `nodes`, `synapses` or `gaussians`; `units` is a network's padded size.
_MEMBER = np.dtype([("kind", "i4"), ("start", "u4"), ("units", "u4"), ("weight", "f4")], align=True)
# A leaf is both of its own children, and keeps its class, or in a forest its weighted score, in `threshold`.
_NODE = np.dtype([("input", "u4"), ("threshold", "f4"), ("children", "u4", 2)], align=True)
# The rows of the scratch space.
_INPUTS, _HIDDEN, _SCORES, _TALLY = range(4)
# Vectors are padded with zeros to a multiple of this, so that no loop ends in a slow scalar tail.
_LANES = 16
_ZERO = np.float32(0)
_ONE = np.float32(1)


class Ensemble(NamedTuple):
    """A model bound to one row layout. It holds scratch space, so each thread needs its own."""

    sources: Array
    table: Array
    members: Array
    nodes: Array
    synapses: Array
    gaussians: Array
    scratch: Array
    places: Array  # in `nodes`, of each tree
    roots: Array  # in `nodes`, of the forests' trees
    threshold: float
    row_width: int
    padded_inputs: int
    classes: int
    total_weight: float


def _padded(size: int) -> int:
    return -(-size // _LANES) * _LANES


def _pad(array: Array, *shape: int) -> Array:
    return np.pad(array, [(0, new - old) for old, new in zip(array.shape, shape, strict=True)]).ravel()


def _whole_weights(members: Sequence[Member]) -> Array:
    """Weights as whole numbers that float32 adds exactly, so that a tie is a tie in any order."""
    weights = np.array([member.weight for member in members], np.float64)
    whole: Array = np.round(np.ldexp(weights, 23 - math.frexp(weights.sum())[1]))
    return whole


def _pack_tree(tree: Tree | Forest, leaves: Array, start: int) -> Array:
    nodes, is_leaf = np.zeros(len(tree.inputs), _NODE), tree.inputs == LEAF
    nodes["input"] = np.where(is_leaf, 0, tree.inputs)
    nodes["threshold"] = np.where(is_leaf, leaves, tree.thresholds)
    for side, children in enumerate((tree.left, tree.right)):
        nodes["children"][:, side] = start + np.where(is_leaf, np.arange(len(nodes)), children)
    return nodes


def pack(
    inputs: Sequence[Input],
    members: Sequence[Member],
    forests: Sequence[Forest],
    threshold: float,
    classes: int,
    columns: Sequence[str],
) -> Ensemble:
    """Lay out checked members for `vote`."""
    members = sorted(members, key=lambda member: list(KINDS.values()).index(type(member)))
    width = _padded(len(inputs))
    packed = np.zeros(len(members), _MEMBER)
    nodes, synapses, gaussians = [np.zeros(0, _NODE)], [np.zeros(0, np.float32)], [np.zeros(0)]
    for position, (member, weight) in enumerate(zip(members, _whole_weights(members), strict=True)):
        if isinstance(member, Tree):
            packed[position] = _TREE, sum(map(len, nodes)), 0, weight
            nodes.append(_pack_tree(member, member.classes, sum(map(len, nodes))))
        elif isinstance(member, Network):
            kind = _RELU_NETWORK if member.activation == "relu" else _LOGISTIC_NETWORK
            units = _padded(len(member.hidden_biases))
            packed[position] = kind, sum(map(len, synapses)), units, weight
            synapses += [_pad(member.hidden_weights, units, width), _pad(member.hidden_biases, units)]
            synapses += [_pad(member.output_weights, _padded(classes), units)]
            synapses += [_pad(member.output_biases, _padded(classes))]
        else:
            packed[position] = _BAYES, sum(map(len, gaussians)), 0, weight
            gaussians += [_pad(member.means, classes, width), _pad(member.penalties, classes, width)]
            gaussians += [member.constants]
    roots = []
    for forest in forests:
        start = sum(map(len, nodes))
        roots += (start + forest.roots).tolist()
        nodes.append(_pack_tree(forest, forest.weight * forest.scores, start))
    if roots:
        # They are walked four at a time, so bare leaves that score nothing fill the last four.
        roots += [sum(map(len, nodes))] * (-len(roots) % 4)
        nodes.append(np.array([(0, 0, sum(map(len, nodes)))], _NODE))
    return Ensemble(
        *bind_inputs(inputs, columns),
        members=packed,
        nodes=np.concatenate(nodes, dtype=_NODE),
        synapses=np.concatenate(synapses),
        gaussians=np.concatenate(gaussians),
        scratch=np.zeros((4, max(width, _padded(classes), int(packed["units"].max()))), np.float32),
        places=np.zeros(np.count_nonzero(packed["kind"] == _TREE), np.uint32),
        roots=np.array(roots, np.uint32),
        threshold=float(threshold),
        row_width=len(columns),
        padded_inputs=width,
        classes=classes,
        total_weight=float(packed["weight"].sum()),
    )


@step
def _descend(nodes: Array, inputs: Array, place: int) -> int:
    node = nodes[place]
    child: int = node.children[np.uint32(not inputs[node.input] <= node.threshold)]
    return child


@step
def _score_forests(roots: Array, nodes: Array, inputs: Array) -> float:
    score = 0.0
    for tree in range(0, len(roots), 4):
        a, b, c, d = roots[tree], roots[tree + 1], roots[tree + 2], roots[tree + 3]
        # Children come after their parent, so the sum of the places grows until all four are leaves.
        reached = -1
        while reached != np.int64(a + b + c + d):
            reached = int(np.int64(a + b + c + d))
            a, b = _descend(nodes, inputs, a), _descend(nodes, inputs, b)
            c, d = _descend(nodes, inputs, c), _descend(nodes, inputs, d)
        score += nodes[a].threshold + nodes[b].threshold + nodes[c].threshold + nodes[d].threshold
    return score


@step
def _walk_trees(members: Array, nodes: Array, inputs: Array, places: Array) -> None:
    """Take every tree to its leaf. They go in step, so that none waits for another's loads or branches."""
    for tree in range(len(places)):
        places[tree] = members[tree].start
    moved = True
    while moved:
        moved = False
        for tree in range(len(places)):
            place = places[tree]
            places[tree] = _descend(nodes, inputs, place)
            moved |= places[tree] != place


@step
def _layer(synapses: Array, inputs: Array, outputs: Array) -> None:
    """Apply the layer at the start of `synapses`: each unit's weights, then the biases."""
    width, units = len(inputs), len(outputs)
    biases = synapses[units * width :]
    # Four units at a time share each load of the inputs, and their sums do not wait for each other.
    for unit in range(0, units, 4):
        first, second = synapses[unit * width :], synapses[(unit + 1) * width :]
        third, fourth = synapses[(unit + 2) * width :], synapses[(unit + 3) * width :]
        a = b = c = d = _ZERO
        for i in range(width):
            a += first[i] * inputs[i]
            b += second[i] * inputs[i]
            c += third[i] * inputs[i]
            d += fourth[i] * inputs[i]
        outputs[unit], outputs[unit + 1], outputs[unit + 2], outputs[unit + 3] = a, b, c, d
    for unit in range(units):
        outputs[unit] += biases[unit]


@step
def _ask_network(ensemble: Ensemble, member: Record, inputs: Array) -> int:
    hidden, scores = ensemble.scratch[_HIDDEN, : member.units], ensemble.scratch[_SCORES]
    _layer(ensemble.synapses[member.start :], inputs, hidden)
    if member.kind == _RELU_NETWORK:
        for unit in range(len(hidden)):
            hidden[unit] = max(hidden[unit], _ZERO)
    else:
        for unit in range(len(hidden)):
            hidden[unit] = _ONE / (_ONE + np.exp(-hidden[unit]))
    output_layer = ensemble.synapses[member.start + len(hidden) * (len(inputs) + 1) :]
    _layer(output_layer, hidden, scores[: -(-ensemble.classes // _LANES) * _LANES])
    best, best_score = NORMAL, scores[NORMAL]
    for candidate in range(ensemble.classes):
        if scores[candidate] > best_score:
            best, best_score = candidate, scores[candidate]
    return best


@step
def _ask_bayes(gaussians: Array, classes: int, inputs: Array) -> int:
    width = len(inputs)
    constants = gaussians[2 * classes * width :]
    best, best_score = NORMAL, -np.inf
    for candidate in range(classes):
        means, penalties = gaussians[candidate * width :], gaussians[(classes + candidate) * width :]
        distance = 0.0
        for i in range(width):
            gap = inputs[i] - means[i]
            distance += penalties[i] * gap * gap
        if constants[candidate] - distance > best_score:
            best, best_score = candidate, constants[candidate] - distance
    return best


@step
def vote(ensemble: Ensemble, row: Array) -> int:
    """The position of a float32 row's class.

    It is an attack when more than half of the weight names some attack, and then the heaviest one; of
    equally heavy ones, the first to get there. Members that cannot change the outcome are not asked,
    and none is asked about a row that the forests pass.
    """
    inputs, tally = ensemble.scratch[_INPUTS, : ensemble.padded_inputs], ensemble.scratch[_TALLY]
    derive(ensemble.sources, ensemble.table, row, inputs)
    if len(ensemble.roots) and _score_forests(ensemble.roots, ensemble.nodes, inputs) <= ensemble.threshold:
        return NORMAL
    for position in range(ensemble.classes):
        tally[position] = _ZERO
    _walk_trees(ensemble.members, ensemble.nodes, inputs, ensemble.places)
    heaviest, heaviest_weight = NORMAL, _ZERO
    for position in range(len(ensemble.members)):
        member = ensemble.members[position]
        if member.kind == _TREE:
            named = int(ensemble.nodes[ensemble.places[position]].threshold)
        elif member.kind == _BAYES:
            named = _ask_bayes(ensemble.gaussians[member.start :], ensemble.classes, inputs)
        else:
            named = _ask_network(ensemble, member, inputs)
        tally[named] += member.weight
        if 2 * tally[NORMAL] >= ensemble.total_weight:
            return NORMAL
        if named != NORMAL and tally[named] > heaviest_weight:
            heaviest, heaviest_weight = named, tally[named]
            if 2 * heaviest_weight > ensemble.total_weight:
                break
    return heaviest


@kernel
def _vote_rows(ensemble: Ensemble, rows: Array, named: Array) -> None:
    for i in range(len(rows)):
        named[i] = vote(ensemble, rows[i])


def vote_rows(ensemble: Ensemble, rows: Array) -> Array:
    """The position of each row's class, as uint8."""
    named = np.empty(len(rows), np.uint8)
    _vote_rows(ensemble, as_rows(rows, ensemble.row_width), named)
    return named
