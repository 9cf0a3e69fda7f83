"""The configuration that a device's wpa_supplicant needs."""

import re
import secrets


def new_secret() -> str:
    return secrets.token_hex(16)


def supplicant_config(name: str, secret: str) -> str:
    return f"""\
ap_scan=0
network={{
    key_mgmt=IEEE8021X
    eapol_flags=0
    eap=PWD
    identity={_value(name)}
    password={_value(secret)}
}}
"""


def _value(text: str) -> str:
    """The format has no escapes, but takes any text in hexadecimal."""
    return f'"{text}"' if re.fullmatch(r"[\w .@+-]+", text, re.ASCII) else text.encode().hex()
