"""The centre lifts blocks on behalf of subdomains that are out of touch, and has them follow later."""

import logging
import time
from collections.abc import Callable, Container

from msgspec.structs import replace

from floodward.access.bans import named_by
from floodward.federation.directory import Directory
from floodward.federation.messages import Record
from floodward.federation.replica import Records
from floodward.state import Ban, Host, OutsideBan, Pardon, Request

log = logging.getLogger(__name__)


def claim_key(ban: Ban) -> str:
    """Of the claim that carries a block."""
    return ban.mac or OutsideBan(ban).key


def bans_in(record: Record | None) -> tuple[Ban, ...]:
    return (
        record.bans if isinstance(record, Host) else (record.ban,) if isinstance(record, OutsideBan) else ()
    )


class Pardons:
    """Each is one of the centre's decisions, so it outlasts a restart or a change of centre."""

    def __init__(self, directory: Directory, decide: Callable[[str, Record | None], None]) -> None:
        self._directory = directory
        self._decide = decide
        self._waiting: dict[str, dict[str, Pardon]] = {}  # by subdomain, and then by the block's ID
        for record in directory.others.values():
            if isinstance(record, Pardon):
                self._note(record)

    def grant(self, request: Request, absent: Container[str]) -> list[Ban]:
        """Returns the blocks of the absent subdomains that an unblock names."""
        known = (ban for record in self._directory for ban in bans_in(record))
        named = named_by(request, (ban for ban in known if ban.subdomain in absent))
        for ban in named:
            self._note(pardon := Pardon(ban, time.time()))
            self._decide(pardon.key, pardon)
            log.info("lifted block %s for subdomain %s, which is out of touch", ban.id, ban.subdomain)
        return named

    def applied_to(self, subdomain: str, claim: Record | None) -> Record | None:
        waiting = self._waiting.get(subdomain)
        if waiting and isinstance(claim, Host):
            return replace(claim, bans=tuple(ban for ban in claim.bans if ban.id not in waiting))
        return None if waiting and isinstance(claim, OutsideBan) and claim.ban.id in waiting else claim

    def settle(self, subdomain: str, claims: Records) -> None:
        """Given what a subdomain really claims now, drop the pardons that it no longer needs."""
        waiting = self._waiting.get(subdomain, {})
        for block_id, pardon in list(waiting.items()):
            if all(ban.id != block_id for ban in bans_in(claims.get(claim_key(pardon.ban)))):
                self._decide(waiting.pop(block_id).key, None)

    def _note(self, pardon: Pardon) -> None:
        self._waiting.setdefault(pardon.subdomain, {})[pardon.ban.id] = pardon
