"""Each column of a feature row in a few plain words. docs/features.md has the exact definitions."""

from floodward.flows.columns import CROWD_TALLIES, PAIR_TALLIES, SENDER_TALLIES

_EVENTS = {
    "packets": "packets",
    "bytes": "bytes",
    "empty": "empty packets",
    "opened": "connections opened",
    "bare": "SYNs without options",
    "retries": "repeated SYNs",
    "refused": "refused attempts",
    "aborted": "broken-off handshakes",
    "hosts": "first contacts",
    "ports": "ports tried",
    "services": "services tried on new hosts",
    "segments": "TCP segments with data",
    "turns": "requests",
    "trickles": "pieces of unfinished requests",
    "open": "connections left open",
    "mute": "open connections without an answer",
    "loose_fragments": "unfinished datagrams",
}
_OWNERS = {"sender": "from the sender", "pair": "from the sender to the target", "crowd": "from all senders"}
_SPANS = {"burst": "0.1 s", "second": "second", "long": "20 s"}
_RECENT, _LATEST = "in the last 2 s", "among the last 255"


def _tally(column: str) -> str:
    owner, rest = column.split("_", 1)
    event, span = rest.rsplit("_", 1)
    return f"{_EVENTS[event]} {_OWNERS[owner]} in the last {_SPANS[span]}"


def _window(prefix: str, span: str) -> dict[str, str]:
    to_host, to_port = f"connections to this host {span}", f"connections to this port {span}"
    return {
        f"{prefix}count": to_host,
        f"{prefix}srv_count": to_port,
        f"{prefix}serror_rate": f"unanswered share of {to_host}",
        f"{prefix}srv_serror_rate": f"unanswered share of {to_port}",
        f"{prefix}rerror_rate": f"reset share of {to_host}",
        f"{prefix}srv_rerror_rate": f"reset share of {to_port}",
        f"{prefix}same_srv_rate": f"this port's share of {to_host}",
        f"{prefix}diff_srv_rate": f"variety of ports in {to_host}",
        f"{prefix}srv_diff_host_rate": f"variety of hosts in {to_port}",
    }


MEANINGS = {
    "duration": "seconds that the connection has lasted",
    "protocol_type": "protocol",
    "service": "service that the port is for",
    "flag": "state of the connection",
    "src_bytes": "bytes sent in this connection",
    "dst_bytes": "bytes received in this connection",
    "land": "sent from the target's own address and port",
    "wrong_fragment": "malformed fragments",
    "urgent": "segments marked urgent",
    "opening": "kind of first packet",
    "application": "kind of server",
    "to_group": "sent to a broadcast or multicast address",
    "to_system_port": "sent to a server's port",
    "from_system_port": "sent from a server's port",
    "invited": "answers a call to a group",
    "payload_size": "bytes in this packet",
    "is_fragment": "this packet is a fragment",
    "oversize": "a fragment ends past 65,535 bytes",
    "overlap": "a fragment lies over another",
    "flow_packets": "packets sent in this flow",
    "flow_replies": "packets received in this flow",
    "flow_rate": "packets a second in this flow",
    "flow_owed": "packets that the flow has to catch up after a stall",
    "flow_surplus": "packets beyond the flow's earlier pace",
    "flow_refusals": "times that this flow was refused",
    "flow_repeat_share": "share of this flow's packets that repeat the last",
    "flow_scrambled_share": "share of this flow's packets that look random",
    "flow_segment_size": "bytes in a typical segment",
    "sender_saturated": "the sender outruns the switch's sampling",
    "sender_proven": "the sender has finished a handshake",
    "sender_silent_hosts": "new hosts that have not answered the sender",
    "sender_silent_share": "share of new hosts that have not answered",
    "sender_backlog_s": "seconds' worth of hosts that have not answered",
    "pair_streak": "connections to the target since one succeeded",
    "pair_streak_s": "seconds since a connection to the target succeeded",
    "pair_unfinished": "unfinished connections to the target",
    "pair_unfinished_share": "unfinished share of connections to the target",
    "pair_backlog_s": "seconds' worth of unfinished connections to the target",
    "pair_repeat_share": "share of packets to the target that repeat the last",
    "pair_scrambled_share": "share of packets to the target that look random",
    "pair_reply_share": "replies for each packet to the target",
    "crowd_unfinished": "unfinished connections from all senders",
    "crowd_unfinished_share": "unfinished share of connections from all senders",
    "crowd_backlog_s": "seconds' worth of unfinished connections from all senders",
    "crowd_new_share": "share of the target's packets that come from new senders",
    "crowd_bare_share": "share of the target's SYNs that have no options",
    "crowd_retry_share": "share of the target's packets that are repeated SYNs",
    "crowd_stranger_share": "share of connections from senders that never finished a handshake",
    "crowd_junk_share": "share of the target's packets that are empty, repeated or random",
    "crowd_sender_share": "this sender's share of the target's packets",
    "dst_host_same_src_port_rate": f"this source port's share of connections to this host {_LATEST}",
    **_window("", _RECENT),
    **_window("dst_host_", _LATEST),
    **{column: _tally(column) for column in SENDER_TALLIES + PAIR_TALLIES + CROWD_TALLIES},
}
