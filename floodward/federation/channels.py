"""Names in Redis. A subdomain's user may publish on its own channel alone, so a channel proves its sender."""

from typing import NewType

Channel = NewType("Channel", str)

TO_ALL = Channel("floodward:all")
LEASE, LAST_LEASE = "floodward:centre", "floodward:last-centre"  # keys


def channel_to(name: str) -> Channel:
    return Channel(f"floodward:to:{name}")


def channel_from(name: str) -> Channel:
    return Channel(f"floodward:from:{name}")


def sender_on(channel: Channel) -> str | None:
    """None for the channels on which the centre speaks."""
    name = channel.removeprefix(channel_from(""))
    return None if name == channel else name
