from ipaddress import ip_address

from hypothesis import given
from hypothesis import strategies as st

from floodward.lab.turns import NONE, Turns, conversations_of
from floodward.traffic.tape import Tape, host

CLIENT, SERVER = host(ip_address("10.1.0.1")), host(ip_address("10.1.0.2"))


def frames_on(tape):
    frames, _ = tape.play()
    return [frames.frame(position) for position in range(len(frames.records))]


def all_due(dialogue):
    """One conversation, written as c for the client and s for the server. Returns it, and what it sends."""
    tape, sent = Tape(), []
    for speaker in dialogue:
        tape.udp(0, *((CLIENT, SERVER, 1000, 53) if speaker == "c" else (SERVER, CLIENT, 53, 1000)), b"")
    turns = Turns(conversations_of(frames_on(tape)), sent.append)
    for position in range(len(dialogue)):
        turns.due(position)
    return turns, sent


def test_an_icmp_error_answers_the_packet_that_it_quotes():
    tape = Tape()
    refused = tape.udp(0, CLIENT, SERVER, 1000, 7, b"")
    tape.udp(1, CLIENT, SERVER, 1000, 8, b"")
    tape.port_unreachable(2, SERVER, CLIENT, refused)
    assert conversations_of(frames_on(tape)) == ([NONE, NONE, 0], [NONE, NONE, 0], [False, False, True])


def test_each_side_waits_to_hear_the_other():
    turns, sent = all_due("cssc")
    assert sent == [0]
    turns.arrived(0)
    assert sent == [0, 1, 2]
    turns.arrived(2)
    assert sent == [0, 1, 2, 3]


def test_a_blocked_flood_goes_on_and_its_victim_falls_silent():
    turns, sent = all_due("csscscs")
    for position in range(7):
        turns.overdue(position)
    assert sent == [0, 3, 5]


def test_a_late_question_is_still_answered():
    turns, sent = all_due("cs")
    turns.overdue(0)
    turns.overdue(1)
    turns.arrived(0)
    assert sent == [0, 1]


@given(st.text("cs", min_size=1, max_size=30))
def test_without_loss_everything_is_sent_in_order(dialogue):
    turns, sent = all_due(dialogue)
    for position in sent:
        turns.arrived(position)
    assert sent == list(range(len(dialogue)))
