"""Real tools that work the network hard and do no harm, against the default model."""

import json
import signal
import time

import pytest

from tests.lab.real_tools import Site, ip

pytestmark = pytest.mark.lab

SERVER = "h1"
IPERF = {
    "download": "-R",
    "16-streams": "-P 16",
    "video": "-u -b 20M",
    "voice": "-u -b 128k -l 160",
    "telemetry": "-u -b 256k -l 32",
}


@pytest.fixture(scope="module")
def site(module_sandbox, tmp_path_factory):
    site = Site(module_sandbox, tmp_path_factory.mktemp("state"), 25)
    site.serve_web(SERVER)
    site.serve_mqtt(SERVER)
    return site


def assert_spared(site, since, *clients):
    assert all(site.fetches(client, SERVER) for client in clients)
    time.sleep(0.2)  # blocks are stored a moment after they are made
    assert site.blocks(since) == []


def test_pingall_on_25_hosts(site):
    assert "Results: 0% dropped" in site.net.cli("pingall")
    assert_spared(site, 0)


@pytest.mark.parametrize("load", IPERF)
def test_iperf(site, load):
    client, since = site.fresh(), time.time()
    site.net.start(SERVER, "exec iperf3 -s -1 --forceflush").expect("listening")
    report = json.loads(site.net.run(client, f"iperf3 -c {ip(SERVER)} -J -t 3 {IPERF[load]}").stdout)
    sent, received = (report["end"][total]["bytes"] for total in ("sum_sent", "sum_received"))
    assert received > sent / 2
    assert_spared(site, since, client)


def test_a_camera_that_stalls_for_a_second_and_then_catches_up(site):
    camera, since = site.fresh(), time.time()
    site.net.start(SERVER, "exec iperf3 -s -1 --forceflush").expect("listening")
    stall = "sleep 2; kill -STOP $!; sleep 1; kill -CONT $!; wait $!"
    site.net.run(camera, f"iperf3 -c {ip(SERVER)} -t 4 -u -b 8M & {stall}")
    assert_spared(site, since, camera)


def test_a_page_load_that_opens_100_connections(site):
    client, since = site.fresh(), time.time()
    curl = "curl -s --noproxy * -Z --parallel-immediate --parallel-max 100"
    assert len(site.net.run(client, [*curl.split(), f"http://{ip(SERVER)}/[1-100].png"]).stdout) == 200_000
    assert_spared(site, since, client)


def test_a_device_that_retries_a_dead_broker(site):
    client, since = site.fresh(), time.time()
    retry = f"for try in $(seq 25); do mosquitto_pub -h {ip(SERVER)} -p 8884 -t t -m 1; sleep 0.1; done"
    assert site.net.run(client, retry).stderr.count("refused") == 25
    assert_spared(site, since, client)


def test_a_busy_broker(site, eventually):
    reader, *sensors = (site.fresh() for _ in range(9))
    since, readings = time.time(), 150
    broker = f"-h {ip(SERVER)} -t readings -q 1"
    site.net.run(reader, f"mosquitto_pub {broker} -r -m subscribed")
    subscriber = site.net.start(reader, f"exec mosquitto_sub {broker} -C {1 + readings * len(sensors)}")
    subscriber.expect("subscribed")
    for sensor in sensors:
        site.net.start(sensor, f"exec mosquitto_pub {broker} -m 21.5 --repeat {readings} --repeat-delay 0.02")
    eventually(lambda: subscriber.popen.poll() is not None or site.blocks(since), timeout=20)
    assert site.blocks(since) == []
    assert subscriber.wait() == 0
    assert_spared(site, since, reader, *sensors)


def test_clients_that_all_reconnect_after_an_outage(site, eventually):
    clients, since = [site.fresh() for _ in range(4)], time.time()
    subscribe = f"mosquitto_sub -h {ip(SERVER)} -p 1884 -t wake -C 1"
    retry = f"for n in $(seq 10); do (until {subscribe}; do sleep 0.5; done) & done; wait"
    fleets = [site.net.start(client, retry) for client in clients]
    eventually(lambda: all(fleet.output.count("refused") >= 40 for fleet in fleets))
    site.serve_mqtt(SERVER, 1884)
    site.net.run(SERVER, "mosquitto_pub -p 1884 -t wake -r -m back")
    assert [(fleet.wait(), fleet.output.count("back")) for fleet in fleets] == [(0, 10)] * 4
    assert_spared(site, since, *clients)


def test_a_sensor_that_publishes_100_readings_a_second(site):
    sensor, since = site.fresh(), time.time()
    publisher = site.net.start(sensor, f"exec mosquitto_pub -h {ip(SERVER)} -t imu/x -l --nodelay")
    for number in range(500):
        publisher.type(json.dumps({"n": number, "x": number * 37 % 101 / 100}))
        time.sleep(0.01)
    publisher.stop(signal.SIGKILL)
    assert_spared(site, since, sensor)
