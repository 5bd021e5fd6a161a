"""PROXY headers, which let a test on loopback stand for a player at any address."""

import ipaddress
import struct

SIGNATURE = b"\r\n\r\n\0\r\nQUIT\n"


def _ends(address):
    source = ipaddress.ip_address(address)
    return source, ipaddress.ip_address("127.0.0.1" if source.version == 4 else "::1")


def proxy_v1(address):
    source, destination = _ends(address)
    return f"PROXY TCP{source.version} {address} {destination} 40000 11001\r\n".encode()


def proxy_v2(address, extensions=b"", command=0x21):
    source, destination = _ends(address)
    body = source.packed + destination.packed + struct.pack(">HH", 40000, 11001) + extensions
    return SIGNATURE + struct.pack(">BBH", command, 0x11 if source.version == 4 else 0x21, len(body)) + body
