"""The columns of a feature row. docs/features.md explains each."""

import numpy as np

# fmt: off
KDD_BASIC = (
    "duration", "protocol_type", "service", "flag", "src_bytes", "dst_bytes", "land", "wrong_fragment",
    "urgent",
)
KDD_WINDOWS = (
    "count", "srv_count", "serror_rate", "srv_serror_rate", "rerror_rate", "srv_rerror_rate", "same_srv_rate",
    "diff_srv_rate", "srv_diff_host_rate", "dst_host_count", "dst_host_srv_count", "dst_host_same_srv_rate",
    "dst_host_diff_srv_rate", "dst_host_same_src_port_rate", "dst_host_srv_diff_host_rate",
    "dst_host_serror_rate", "dst_host_srv_serror_rate", "dst_host_rerror_rate", "dst_host_srv_rerror_rate",
)
# fmt: on
KDD_COLUMNS = KDD_BASIC + KDD_WINDOWS

# fmt: off
FLOW_COLUMNS = (
    "opening", "application", "to_group", "to_system_port", "from_system_port", "invited", "payload_size",
    "is_fragment", "oversize", "overlap", "flow_packets", "flow_replies", "flow_rate", "flow_owed",
    "flow_surplus", "flow_refusals", "flow_repeat_share", "flow_scrambled_share", "flow_segment_size",
    "sender_saturated", "sender_proven", "sender_silent_hosts", "sender_silent_share", "sender_backlog_s",
    "pair_streak", "pair_streak_s", "pair_unfinished", "pair_unfinished_share", "pair_backlog_s",
    "pair_repeat_share", "pair_scrambled_share", "pair_reply_share",
)
# Tallies are named OWNER_EVENT_SCALE.
SENDER_TALLIES = (
    "sender_opened_second", "sender_hosts_second", "sender_hosts_long", "sender_ports_long",
    "sender_services_long",
)
PAIR_TALLIES = (
    "pair_packets_burst", "pair_packets_second", "pair_packets_long", "pair_bytes_long", "pair_empty_second",
    "pair_opened_second", "pair_opened_long", "pair_bare_second", "pair_retries_second",
    "pair_refused_second", "pair_aborted_second", "pair_ports_long", "pair_segments_second",
    "pair_segments_long", "pair_turns_second", "pair_turns_long", "pair_trickles_long", "pair_open_long",
    "pair_mute_long", "pair_loose_fragments_second",
)
CROWD_TALLIES = (
    "crowd_packets_burst", "crowd_packets_second", "crowd_hosts_second", "crowd_hosts_long",
    "crowd_aborted_second", "crowd_refused_second",
)
CROWD_COLUMNS = (
    "crowd_unfinished", "crowd_unfinished_share", "crowd_backlog_s", "crowd_new_share", "crowd_bare_share",
    "crowd_retry_share", "crowd_stranger_share", "crowd_junk_share", "crowd_sender_share",
)
# fmt: on

OWN_COLUMNS = KDD_BASIC + FLOW_COLUMNS + SENDER_TALLIES + PAIR_TALLIES
# Other hosts can fill these, so they alone are never evidence against a sender.
SHARED_COLUMNS = CROWD_TALLIES + CROWD_COLUMNS + KDD_WINDOWS
COLUMNS = OWN_COLUMNS + SHARED_COLUMNS
ROW = np.dtype([(name, "f4") for name in COLUMNS])
