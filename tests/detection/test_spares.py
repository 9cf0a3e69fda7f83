"""Harmless traffic causes no block of any kind."""

import numpy as np
import pytest

from tests.detection import healthy
from tests.detection.scene import NETWORKS, Scene, case, judge

TYPICAL = [
    case(healthy.bulk, megabytes=3),
    case(healthy.bulk, streams=16, upload=True, zeros=True, port=5201, megabytes=3),
    case(healthy.video, seconds=2),
    case(healthy.voice),
    case(healthy.telemetry, rate=200),
    case(healthy.page_load),
    case(healthy.plc_polling, rate=100),
    case(healthy.retrying, rate=2),
    case(healthy.pingall),
    # Upstream answers without the questions are exactly what reflection looks like, so it forwards none.
    case(healthy.busy_resolver, seconds=2, forwards=False),
    case(healthy.busy_broker, seconds=1),
]
VARIED = [
    case(healthy.bulk, streams=16, port=80),
    case(healthy.bulk, upload=True, port=1883),
    *(case(healthy.cancelled_download, in_flight=segments) for segments in (40, 400, 2000)),
    *(
        case(healthy.busy_and_retrying, upload=upload, streams=streams, refused=refused)
        for upload, streams in [(True, 8), (False, 1)]
        for refused in (True, False)
    ),
    *(case(healthy.video, kind=kind) for kind in ("mpeg-ts", "iperf", "fragmented")),
    case(healthy.video, negotiated=True),
    *(
        case(healthy.tunnel, protocol=protocol, size=size, rate=rate, answered_every=every)
        for protocol in (50, 47, 4)
        for size, rate, every in [
            (1400, 8000, 2),
            (1500, 2000, 10),
            (1200, 2000, 0),
            (200, 50, 1),
            (100, 500, 0),
        ]
    ),
    case(healthy.voice, rate=100, both_ways=False),
    case(healthy.voice, both_ways=False, silent=True),
    *(case(healthy.telemetry, rate=rate, kind=kind) for rate in (50, 1000) for kind in ("binary", "text")),
    *(case(healthy.telemetry, rate=rate, kind="mqtt", seconds=20) for rate in (50, 200)),
    case(healthy.page_load, within_s=0.01, port=80),
    case(healthy.page_load, within_s=1, spare=20),
    case(healthy.page_load, servers=100),
    case(healthy.plc_polling, rate=500),
    case(healthy.plc_polling, rate=500, transport="udp"),
    case(healthy.plc_polling, rate=50, transport="reconnect"),
    case(healthy.plc_polling, rate=10, plcs=40),
    *(case(healthy.chatter, devices=devices) for devices in (10, 60, 140)),
    *(case(healthy.leasing, devices=200, within_s=seconds) for seconds in (0.5, 10)),
    *(case(healthy.peer_to_peer, peers=peers, rate=rate) for peers, rate in [(60, 100), (150, 15)]),
    *(
        case(healthy.retrying, rate=rate, server_is=server_is, devices=devices, seconds=seconds)
        for rate, devices, seconds in [(1, 1, 600), (10, 1, 60), (1, 100, 15)]
        for server_is in ("refusing", "silent", "no-resolver", "unplugged")
    ),
    case(healthy.retrying, rate=2, server_is="refusing", devices=300, seconds=8),
    case(healthy.pingall, hosts=60, gap_s=0.001),
    case(healthy.busy_resolver, clients=10),
    case(healthy.busy_resolver, clients=2000),
    case(healthy.crowd, port=80),
    case(healthy.crowd, outage="refusing"),
    case(healthy.crowd, outage="silent"),
]


def staged(traffic, **network):
    scene = Scene(**network)
    traffic(scene)
    return scene


@pytest.mark.parametrize("traffic", VARIED)
def test_nobody_is_blocked(traffic):
    assert judge(staged(traffic)) == []


@pytest.mark.parametrize("routine", [healthy.everyday, healthy.background])
@pytest.mark.parametrize(
    "traffic",
    [
        *TYPICAL[:8],
        case(healthy.voice, rate=100, both_ways=False),
        case(healthy.telemetry, rate=1000, kind="text"),
        case(healthy.tunnel, protocol=50, size=1200, rate=2000, answered_every=0),
        case(healthy.peer_to_peer, peers=60, rate=100),
        case(healthy.plc_polling, rate=10, plcs=40),
    ],
)
def test_beside_the_devices_other_traffic(traffic, routine):
    scene = staged(traffic, seed=8)
    routine(scene, scene.client, start=-10, seconds=30)
    assert judge(scene) == []


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("traffic", TYPICAL)
def test_on_any_network(traffic, network):
    assert judge(staged(traffic, **NETWORKS[network])) == []


@pytest.mark.parametrize("traffic", TYPICAL)
def test_in_captures_of_one_direction_or_with_a_clock_that_jumps(traffic):
    scene = staged(traffic, seed=5)
    assert judge(scene, unheard=[scene.server]) == []
    assert judge(scene, unheard=[scene.client]) == []
    assert judge(scene, clock=lambda times: times + 86400 * (times > 0.7)) == []
    assert judge(scene, clock=lambda times: times % 0.7) == []


HEADERLESS = [(25, 32, b"X"), (50, 160, None), (50, 160, b"\xff"), (200, 600, None), (800, 1200, None)]


@pytest.mark.parametrize("stall_s", [0.3, 1, 2])
@pytest.mark.parametrize(
    "stream",
    [
        *(case(healthy.video, kind=kind, seconds=6) for kind in ("rtp", "mpeg-ts", "iperf", "fragmented")),
        case(healthy.voice, both_ways=False),
        case(healthy.voice, rate=100, both_ways=False, silent=True),
        *(case(healthy.telemetry, rate=200, kind=kind) for kind in ("binary", "text")),
        *(case(healthy.headerless, rate=rate, size=size, fill=fill) for rate, size, fill in HEADERLESS),
    ],
)
def test_a_stream_that_stalls_and_then_catches_up(stream, stall_s):
    def held_back(times):
        return np.where((times > 3) & (times < 3 + stall_s), 3 + stall_s - (3 + stall_s - times) / 100, times)

    assert judge(staged(stream), clock=held_back) == []
