"""The Internet checksum (RFC 1071)."""


def checksum(data: bytes) -> bytes:
    # The ones' complement sum of 16-bit words is the whole number modulo 0xFFFF.
    total = int.from_bytes(data, "big") << 8 * (len(data) & 1)
    return (-total % 0xFFFF).to_bytes(2, "big")
