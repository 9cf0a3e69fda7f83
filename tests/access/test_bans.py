from ipaddress import ip_address

from floodward.access import bans as limits
from floodward.access.bans import Bans
from floodward.detect.blocks import Block
from floodward.packets.batch import DEVICE, OUTSIDE
from floodward.state import Place

MAC = "02:00:00:00:00:01"


def block(source="10.0.0.1", origin=DEVICE, scope="sender"):
    return Block(
        scope, "SYN flood", "drop", ip_address(source), MAC, origin, None, {"ipv4_src": source}, 0, 0.01
    )


def test_repeats_last_longer_up_to_a_limit_and_survive_restarts():
    remembered, now, minutes = [], 0, []
    for _ in range(10):
        bans = Bans(remembered, now)
        ban = bans.impose(block(), now)
        assert bans.impose(block("fd00::1"), now + 1) is None
        minutes.append((ban.until - now) / 60)
        remembered, now = [ban], ban.until + 1
    assert minutes == [5, 10, 20, 40, 80, 160, 320, 640, 720, 720]


def test_a_day_without_offence_clears_the_record():
    bans = Bans([], 0)
    first = bans.impose(block(), 0)
    assert (bans.expire(299), bans.expire(300)) == ([], [first])
    bans.expire(later := 300 + limits.REMEMBERED_S)
    assert bans.impose(block(), later).offences == 1


def test_a_ban_with_a_place_stays_there_and_does_not_count_against_the_device():
    old, new = (Place(1, port, "0a:00:00:00:00:01", f"p{port}") for port in (1, 2))
    bans = Bans([], 0)
    bans.impose(block(), 0, new)
    bans.moved(MAC, new)
    assert MAC in bans.in_force
    bans.moved(MAC, old)
    bans = Bans(bans.in_force.values(), 1)
    assert (bans.against(MAC), bans.blocked_at(new), bans.blocked_at(old)) == ((), {MAC}, set())
    bans.expire(300)
    assert bans.blocked_at(new) == set()
    assert bans.impose(block(), 301).offences == 1


def test_outside_senders_are_bounded_and_displace_no_device():
    bans = Bans([], 0)
    bans.impose(block(), 0)
    for n in range(limits.MAX_OUTSIDE + 50):
        bans.impose(block(f"10.9.{n >> 8}.{n & 255}", OUTSIDE), 0)
    assert len(bans.in_force) == limits.MAX_OUTSIDE + 1
    assert MAC in bans.in_force
