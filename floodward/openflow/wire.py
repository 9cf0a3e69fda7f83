"""Packet-ins to frames and verdicts to packet-outs, a buffer at a time (OpenFlow 1.3.5, 7.4.1 and 7.3.7).

Numba's cache notices an edit only to this file, so the kernels take what others define as arguments.
"""

import numpy as np

from floodward.detect.blocks import DEFER, DROP, SETTLE
from floodward.kernel import Array, Record, kernel, step
from floodward.packets.batch import LINK_ETHERNET

# A cookie is 16 bits that mark it as ours, a 32-bit generation and a 16-bit tag.
COOKIE_MARK = 0xF10D
TAG_ORIGIN = 0x03
TAG_HELD = 0x04  # the packet is of the class that the engine judges
TAG_WAITING = 0x08  # and the switch has not forwarded it
TAG_TRAFFIC = 0x10  # for the engine
TAG_QUESTION = 0x20  # for admission and forwarding
TAG_LINGERS = 0x40  # the rule outlives a reconnection for a while
TAG_INSPECTED = 0x80  # its sender's HTTP is judged here; without TAG_TRAFFIC, it is for that alone

# What a frame needs to go back to the switch.
TICKET = np.dtype([("port", "u4"), ("waiting", "?"), ("is_inspected", "?")], align=True)
# Where a message lies in the buffer, if it is not traffic for the engine.
SPAN = np.dtype([("start", "i4"), ("size", "i4"), ("question", "?")], align=True)

HEADER_SIZE = 8
SMALLEST_PACKET_IN = 42
BROKEN = -1

_VERSION, _PACKET_IN, _PACKET_OUT = 4, 10, 13
_COOKIE_AT, _MATCH_AT = 16, 24
_IN_PORT_FIELD = 0x80000004
_NO_BUFFER = 0xFFFFFFFF
_EXPERIMENTER, _NICIRA, _RESUBMIT_TABLE, _SAME_PORT = 0xFFFF, 0x2320, 14, 0xFFF8
_ACTION_SIZE = 16
_PACKET_OUT_SIZE = 24 + _ACTION_SIZE  # never more than the packet-in that it answers


@step
def _get(buffer: Array, at: int, size: int) -> int:
    value = 0
    for offset in range(size):
        value = value << 8 | int(buffer[at + offset])
    return value


@step
def _put(buffer: Array, at: int, size: int, value: int) -> int:
    for offset in range(size):
        buffer[at + offset] = value >> 8 * (size - 1 - offset) & 0xFF
    return at + size


@step
def _our_tag(message: Array) -> int:
    if len(message) < SMALLEST_PACKET_IN or message[0] != _VERSION or message[1] != _PACKET_IN:
        return 0
    return _get(message, _COOKIE_AT + 6, 2) if _get(message, _COOKIE_AT, 2) == COOKIE_MARK else 0


@step
def _in_port(fields: Array) -> int:
    at = 0
    while at + 8 <= len(fields):
        if _get(fields, at, 4) == _IN_PORT_FIELD:
            return _get(fields, at + 4, 4)
        at += 4 + int(fields[at + 3])
    return 0


@step
def _read_packet_in(message: Array, start: int, tag: int, frame: Record, ticket: Record) -> bool:
    match_size = _get(message, _MATCH_AT + 2, 2)
    data_at = _MATCH_AT + (match_size + 7) // 8 * 8 + 2
    if data_at > len(message):
        return False
    ticket.port = _in_port(message[_MATCH_AT + 4 : _MATCH_AT + match_size])
    ticket.waiting = tag & TAG_WAITING != 0
    ticket.is_inspected = tag & TAG_INSPECTED != 0
    frame.start = start + data_at
    frame.size = frame.wire_size = len(message) - data_at
    frame.link = LINK_ETHERNET
    frame.origin = tag & TAG_ORIGIN
    frame.held = tag & TAG_HELD != 0
    return bool(ticket.port != 0)


@kernel
def split(
    buffer: Array, size: int, now: float, frames: Array, tickets: Array, spans: Array
) -> tuple[int, int, int]:
    """Sort the whole messages in buffer[:size]. Returns the counts of frames, spans and bytes, or BROKEN."""
    at = frame_count = span_count = 0
    while at + HEADER_SIZE <= size:
        length = _get(buffer, at + 2, 2)
        if length < HEADER_SIZE:
            return frame_count, span_count, BROKEN
        if at + length > size:
            break
        message = buffer[at : at + length]
        tag = _our_tag(message)
        if not tag & TAG_TRAFFIC:
            span = spans[span_count]
            span.start, span.size, span.question = at, length, tag & TAG_QUESTION != 0
            span_count += 1
        elif _read_packet_in(message, at, tag, frames[frame_count], tickets[frame_count]):
            frames[frame_count].time = now
            frame_count += 1
        at += length
    return frame_count, span_count, at


@kernel
def gather_web(buffer: Array, spans: Array, now: float, frames: Array, tickets: Array) -> tuple[int, int]:
    """Turn the spans that are for HTTP inspection into frames. Returns their count, and that of the rest."""
    frame_count = span_count = 0
    for position in range(len(spans)):
        start = spans[position].start
        message = buffer[start : start + spans[position].size]
        tag = _our_tag(message)
        if not tag & TAG_INSPECTED:
            spans[span_count] = spans[position]
            span_count += 1
        elif _read_packet_in(message, start, tag, frames[frame_count], tickets[frame_count]):
            frames[frame_count].time = now
            frame_count += 1
    return frame_count, span_count


@step
def _write_packet_out(out: Array, at: int, data: Array, port: int, table: int) -> int:
    at = _put(out, at, 2, _VERSION << 8 | _PACKET_OUT)
    at = _put(out, at, 2, _PACKET_OUT_SIZE + len(data))
    at = _put(out, at, 4, 0)  # transaction
    at = _put(out, at, 4, _NO_BUFFER)
    at = _put(out, at, 4, port)
    at = _put(out, at, 8, _ACTION_SIZE << 48)
    at = _put(out, at, 2, _EXPERIMENTER)
    at = _put(out, at, 2, _ACTION_SIZE)
    at = _put(out, at, 4, _NICIRA)
    at = _put(out, at, 2, _RESUBMIT_TABLE)
    at = _put(out, at, 2, _SAME_PORT)
    at = _put(out, at, 4, table << 24)
    copy = out[at : at + len(data)]
    for offset in range(len(data)):
        copy[offset] = data[offset]
    return at + len(data)


@kernel
def write_releases(
    buffer: Array,
    frames: Array,
    tickets: Array,
    verdicts: Array,
    prompt: Array,
    prompt_table: int,
    deferred: Array,
    deferred_table: int,
) -> tuple[int, int, int]:
    """Write a packet-out for each waiting frame that may go on. Returns both sizes, and how many SETTLE."""
    prompt_size = deferred_size = settled = 0
    for position in range(len(frames)):
        frame, ticket, verdict = frames[position], tickets[position], verdicts[position]
        if verdict == SETTLE:
            settled += 1
        if verdict == DROP or not ticket.waiting:
            continue
        data = buffer[frame.start : frame.start + frame.size]
        if verdict == DEFER:
            deferred_size = _write_packet_out(deferred, deferred_size, data, ticket.port, deferred_table)
        else:
            prompt_size = _write_packet_out(prompt, prompt_size, data, ticket.port, prompt_table)
    return prompt_size, deferred_size, settled
