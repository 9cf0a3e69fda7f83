"""Events that other Ryu apps in the process can subscribe to. docs/events.md has an example."""

from dataclasses import dataclass

from os_ken.controller.event import EventBase

from floodward.state import Ban, Device, XssAlert


class Event(EventBase):  # type: ignore[misc]
    pass


@dataclass(frozen=True)
class EventBlock(Event):
    block: Ban
    name: str | None  # of the device; None for senders outside
    monitored: bool  # in monitor mode, so nothing is dropped


@dataclass(frozen=True)
class EventUnblock(Event):
    block: Ban
    lifted: bool  # otherwise its time was up


@dataclass(frozen=True)
class EventAdmission(Event):
    """A device has been let in: for the first time, or after an absence."""

    device: Device


@dataclass(frozen=True)
class EventStranger(Event):
    """A device that is not admitted has appeared."""

    device: Device


@dataclass(frozen=True)
class EventXss(Event):
    alert: XssAlert


EVENTS = [EventBlock, EventUnblock, EventAdmission, EventStranger, EventXss]
