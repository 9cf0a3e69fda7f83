"""The values of nominal features, NSL-KDD's and our own. A feature row holds their positions."""

import numpy as np

PROTOCOLS = ("tcp", "udp", "icmp", "arp")
TCP_CODE, UDP_CODE, ICMP_CODE, ARP_CODE = range(4)

FLAGS = ("SF", "S0", "S1", "S2", "S3", "SH", "REJ", "RSTO", "RSTR", "RSTOS0", "OTH")
SF, S0, S1, S2, S3, SH, REJ, RSTO, RSTR, RSTOS0, OTH = range(11)

# fmt: off
TCP_PORTS = {
    "rje": 5, "echo": 7, "discard": 9, "systat": 11, "daytime": 13, "netstat": 15, "ftp_data": 20, "ftp": 21,
    "ssh": 22, "telnet": 23, "smtp": 25, "time": 37, "name": 42, "whois": 43, "domain": 53, "mtp": 57,
    "gopher": 70, "remote_job": 71, "finger": 79, "http": 80, "ctf": 84, "link": 87, "supdup": 95,
    "hostnames": 101, "iso_tsap": 102, "csnet_ns": 105, "pop_2": 109, "pop_3": 110, "sunrpc": 111,
    "auth": 113, "uucp_path": 117, "nntp": 119, "netbios_ns": 137, "netbios_dgm": 138, "netbios_ssn": 139,
    "imap4": 143, "sql_net": 150, "vmnet": 175, "bgp": 179, "Z39_50": 210, "ldap": 389, "nnsp": 433,
    "http_443": 443, "exec": 512, "login": 513, "shell": 514, "printer": 515, "efs": 520, "courier": 530,
    "uucp": 540, "klogin": 543, "kshell": 544, "http_2784": 2784, "aol": 5190, "X11": 6000, "IRC": 6667,
    "http_8001": 8001, "harvest": 8500, "pm_dump": 32771,
}
# fmt: on
UDP_PORTS = {"domain_u": 53, "tftp_u": 69, "ntp_u": 123}
# Type and code.
ICMP_MESSAGES = {
    "ecr_i": (0, 0),
    "urh_i": (3, 1),
    "urp_i": (3, 3),
    "red_i": (5, 0),
    "eco_i": (8, 0),
    "tim_i": (13, 0),
}

# In the data, scans of the first 1,024 ports show as "private" and those above as "other".
FIRST_OTHER_PORT = 1024
SERVICES = ("other", "private", *TCP_PORTS, *UDP_PORTS, *ICMP_MESSAGES)


def _service_codes() -> np.typing.NDArray[np.uint8]:
    codes = np.zeros((len(PROTOCOLS), 65536), np.uint8)
    codes[[TCP_CODE, UDP_CODE], :FIRST_OTHER_PORT] = SERVICES.index("private")
    for protocol, ports in ((TCP_CODE, TCP_PORTS), (UDP_CODE, UDP_PORTS)):
        for name, port in ports.items():
            codes[protocol, port] = SERVICES.index(name)
    for name, (message_type, code) in ICMP_MESSAGES.items():
        codes[ICMP_CODE, message_type << 8 | code] = SERVICES.index(name)
    return codes


# By protocol, then by destination port or by ICMP type and code.
SERVICE_CODES = _service_codes()

# What a connection's first packet was.
OPENINGS = (
    "syn", "ack", "odd_flags", "udp", "echo", "icmp", "fragment", "resolve",
    "syn_ack", "rst", "udp_reply", "echo_reply", "icmp_error", "resolved",
)  # fmt: skip
APPLICATIONS = ("other", "web", "broker")
WEB, BROKER = 1, 2

# Model files rely on these positions: add words only at the end.
VOCABULARIES = {
    "protocol_type": PROTOCOLS,
    "service": SERVICES,
    "flag": FLAGS,
    "opening": OPENINGS,
    "application": APPLICATIONS,
}
