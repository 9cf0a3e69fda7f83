"""What a subdomain may tell the centre. The other controllers make rules from it, so it is checked here."""

from ipaddress import ip_address

from floodward.access.addresses import is_device_address, is_device_mac
from floodward.federation.messages import Record, Told
from floodward.federation.replica import Records
from floodward.openflow import pipeline, rules
from floodward.state import Ban, Host, OutsideBan

MAX_CLAIMS = 16384  # of one subdomain: its devices, its visitors, the blocks at its uplinks and its reports
MAX_BANS = 256  # on one device


def check_claims(subdomain: str, records: list[Record], known: Records) -> None:
    """Raises ValueError unless all are well-formed and the subdomain's own."""
    if len(known) + sum(known.get(record.key) is None for record in records) > MAX_CLAIMS:
        raise ValueError(f"{subdomain} makes more than {MAX_CLAIMS} claims")
    for record in records:
        if isinstance(record, OutsideBan):
            _check_ban(record.ban, subdomain, None)
        elif isinstance(record, Told) and record.subdomain == subdomain:
            continue  # no rule is made from it, and it is checked when it is read
        elif isinstance(record, Host) and record.subdomain == subdomain and record.home != subdomain:
            if not (
                is_device_mac(record.mac) and all(map(is_device_address, record.addresses + record.fixed))
            ):
                raise ValueError(f"{record.mac} or one of its addresses cannot be a device's")
            if len(record.bans) > MAX_BANS:
                raise ValueError(f"{record.mac} has more than {MAX_BANS} blocks")
            for ban in record.bans:
                _check_ban(ban, subdomain, record.mac)
        else:
            raise ValueError(f"{subdomain} speaks for another")


def _check_ban(ban: Ban, subdomain: str, mac: str | None) -> None:
    if (ban.subdomain, ban.mac) != (subdomain, mac):
        raise ValueError(f"{subdomain} reports a block that is not its own")
    for address in filter(None, (ban.source, ban.target)):
        ip_address(address)
    if mac and ban.key != mac:
        try:
            rules.add_rule(pipeline.block(ban.match), cookie=0)
        except Exception as error:  # OS-Ken has no one class for a bad field
            raise ValueError(f"a block on {mac} is no OpenFlow match") from error
