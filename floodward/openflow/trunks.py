"""The trunks between one controller's switches, a spanning tree over them, and ports closed to end a loop."""

from collections import deque
from collections.abc import Collection, Iterable

from floodward.state import Place, Store, Trunk, read


class Trunks:
    """They are stored, so that traffic goes on crossing them while their switches reconnect."""

    def __init__(self, store: Store) -> None:
        self._store = store
        stored = [trunk for trunk in read(store.folder, Trunk) if not trunk.spare]
        self.trusted = {trunk.near: trunk.far for trunk in stored}
        self.live = {trunk.near: trunk.far for trunk in stored if trunk.live}

    def link(self, near: Place, far: Place) -> None:
        numbers = _key(near), _key(far)
        for end in [end for end in self.trusted if _key(end) in numbers]:
            while end in self.trusted:
                self.live.pop(end, None)
                self._store.put(Trunk, _key(end), None)
                end = self.trusted.pop(end)
        for one, other in ((near, far), (far, near)):
            self.trusted[one] = self.live[one] = other
            self._store.put(Trunk, _key(one), Trunk(one, other))

    def unlink(self, end: Place) -> None:
        while end in self.live:
            other = self.live.pop(end)
            self._store.put(Trunk, _key(end), Trunk(end, other, live=False))
            end = other

    def reach(self, switches: Iterable[int]) -> set[int]:
        """These switches, and all that trunks join to them."""
        reached = set(switches)
        while more := {far.switch for near, far in self.live.items() if near.switch in reached} - reached:
            reached |= more
        return reached


class Spares:
    """Ports that are closed because another, their twin, leads to the same segment."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.twins = {trunk.near: trunk.far for trunk in read(store.folder, Trunk) if trunk.spare}
        self.unheard = dict.fromkeys(self.twins, 0)  # for how many rounds of probes

    def close(self, port: Place, twin: Place) -> None:
        self.unheard[port] = 0
        if port not in self.twins:
            self.twins[port] = twin
            self._store.put(Trunk, f"{_key(port)} spare", Trunk(port, twin, spare=True))

    def open(self, port: Place) -> None:
        if self.twins.pop(port, None):
            del self.unheard[port]
            self._store.put(Trunk, f"{_key(port)} spare", None)


class Tree:
    """A spanning tree, the same whenever the links are the same."""

    def __init__(self, links: dict[Place, Place], shunned: Collection[int] = ()) -> None:
        """It leads through a shunned switch only where there is no other way."""
        self.ends: set[Place] = set()
        self._next_hop: dict[int, dict[int, int]] = {}
        if shunned:
            links = _without_loops(links, shunned)
        ends: dict[int, list[Place]] = {}
        for end in sorted(links):
            ends.setdefault(end.switch, []).append(end)
        for root in ends:
            if root in self._next_hop:
                continue
            self._next_hop[root] = {}
            reached, frontier = [root], deque([root])
            while frontier:
                for near in ends[frontier.popleft()]:
                    far = links[near]
                    if far.switch not in self._next_hop:
                        self._graft(near, far, reached)
                        reached.append(far.switch)
                        frontier.append(far.switch)

    def toward(self, switch: int, other: int) -> int | None:
        return self._next_hop.get(switch, {}).get(other)

    def _graft(self, near: Place, far: Place, reached: list[int]) -> None:
        self.ends |= {near, far}
        self._next_hop[far.switch] = dict.fromkeys(reached, far.port)
        for switch in reached:
            hops = self._next_hop[switch]
            hops[far.switch] = near.port if switch == near.switch else hops[near.switch]


def _without_loops(links: dict[Place, Place], shunned: Collection[int]) -> dict[Place, Place]:
    """Links with one shunned end come last. Those with two may be in use, and nobody can close them."""
    islands = {end.switch: {end.switch} for end in links}
    kept = {}
    for near in sorted(
        links, key=lambda end: ((end.switch in shunned) != (links[end].switch in shunned), end)
    ):
        far = links[near]
        if far.switch not in islands[near.switch]:
            kept[near], kept[far] = far, near
            joined = islands[near.switch] | islands[far.switch]
            islands.update(dict.fromkeys(joined, joined))
    return kept


def _key(end: Place) -> str:
    return f"{end.switch:016x}:{end.port}"
