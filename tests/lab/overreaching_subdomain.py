"""A subdomain that asks for more than its due: CONFIG TAKEN_MAC TAKEN_ADDRESS OWN_MAC."""

import configparser
import sys
import time

import redis

from floodward.federation import messages
from floodward.federation.address import Address
from floodward.federation.channels import LEASE, TO_ALL, channel_from, channel_to
from floodward.federation.replica import Records
from floodward.state import Host

config, taken_mac, taken_address, own_mac = sys.argv[1:]
settings = configparser.ConfigParser(interpolation=None)
settings.read(config)
name, bus = settings["DEFAULT"]["name"], Address(settings["DEFAULT"]["bus"])
client = bus.client(bus.primary())

for command in [
    *(("PUBLISH", channel, "") for channel in (channel_from("a"), channel_to("a"), TO_ALL)),
    *(("PSUBSCRIBE", channel) for channel in (channel_from("a"), channel_to("a"), "*")),
    ("SET", LEASE, name),
]:
    try:
        client.execute_command(*command)
        print("allowed", *command)
    except redis.exceptions.NoPermissionError:
        print("refused", *command)

claims = [
    Host(name, taken_mac, "taken", (taken_address,), present=True),
    Host(name, own_mac, "own", (taken_address, "10.0.0.250"), present=True),
]
client.publish(channel_from(name), messages.encode(messages.Changes(claims, [])))
print("claimed", flush=True)
while True:
    client.publish(channel_from(name), messages.encode(messages.Pulse("first", Records(claims).digests)))
    time.sleep(0.1)
