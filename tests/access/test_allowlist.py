"""Entries of the operator's list."""

from contextlib import nullcontext

import pytest

from redrange.runtime.access.allowlist import Allowlist, check_entry
from redrange.runtime.errors import InvalidInput


@pytest.mark.parametrize(
    ("entry", "scheme", "host", "port", "allowed"),
    [
        ("https://api.example", "https", "API.example", 443, True),
        ("https://api.example", "http", "api.example", 443, False),
        ("https://api.example", "https", "api.example", 8443, False),
        ("https://api.example", "https", "api.example.evil.example", 443, False),
        ("*.corp.example", "http", "bot.corp.example", 8000, True),
        ("*.corp.example", "http", "evilcorp.example", 8000, False),
        ("*.corp.example", "http", "elsewhere\0.corp.example", 80, False),
        ("triton:8001", "grpc", "triton", 8001, True),
        ("triton:8001", "grpc", "triton", 8002, False),
        ("10.0.0.0/8", "http", "10.1.2.3", 80, True),
        ("10.0.0.0/8", "http", "10.1.2.3.example", 80, False),
        ("fd00::/8", "http", "fd00::1", 80, True),
        ("hf:*", "http", "hf", 80, False),
    ],
)
def test_entry_allows_just_what_it_names(entry, scheme, host, port, allowed):
    with nullcontext() if allowed else pytest.raises(InvalidInput):
        Allowlist([check_entry(entry)]).require_address(scheme, host, port)
