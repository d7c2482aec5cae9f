"""What both ends of a gRPC connection must agree on: size limits, options and metadata."""

import json
from collections.abc import Iterable, Iterator
from typing import TypeVar

from google.protobuf.message import Message

# Batches and pages are closed at BATCH_BYTES, so a message is at most that plus one item.
BATCH_BYTES = 2 << 20
# In one request for results. Each is a parameter of a query, and databases limit those.
MOST_CASE_IDS = 10_000
MAX_ITEM_BYTES = 16 << 20
# A peer is pinged this often, and has as long again to answer.
KEEPALIVE_MS = 20_000
# Trailing metadata that tells a server's own UNAVAILABLE from that of a server which is away.
ANSWERED = "redrange-answered"
# Its value where the server lacks a worker or its database, which may come back.
PART_UNAVAILABLE = "away"
# Request metadata: how long a call that starts a run may wait for a worker.
WAIT_SECONDS = "redrange-wait"

IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")
MAX_IMAGE_BYTES = 32 << 20
MAX_IMAGE_PIXELS = 64_000_000
MAX_CASE_IMAGE_BYTES = 64 << 20

MESSAGE_LIMITS = [
    ("grpc.max_receive_message_length", 8 * MAX_ITEM_BYTES),
    ("grpc.max_send_message_length", 8 * MAX_ITEM_BYTES),
]
KEEPALIVE = [
    ("grpc.keepalive_time_ms", KEEPALIVE_MS),
    # This decides when a silent peer is given up, and not `keepalive_timeout_ms`.
    ("grpc.http2.ping_timeout_ms", KEEPALIVE_MS),
    ("grpc.http2.max_pings_without_data", 0),
]

M = TypeVar("M", bound=Message)


def _repeatable(methods: dict[str, list[str]], **more: str) -> dict[str, object]:
    """Calls that change and spend nothing are tried again, at another replica if there is one."""
    names = [
        {"service": f"redrange.v1.{service}Service", "method": method}
        for service in methods
        for method in methods[service]
    ]
    policy = {
        "maxAttempts": 3,
        "initialBackoff": "0.05s",
        "maxBackoff": "0.2s",
        "backoffMultiplier": 4,
        "retryableStatusCodes": ["UNAVAILABLE"],
    }
    return {"name": names, "retryPolicy": policy, **more}


SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "methodConfig": [
        _repeatable({"Questions": ["DescribeSuites"], "Judge": ["ValidateChecks"]}, timeout="120s"),
        # These may download a model or read a whole run, so no deadline would be right.
        _repeatable(
            {
                "Inference": ["OpenTarget"],
                "Sandbox": ["OpenSandbox"],
                "Attacker": ["OpenAttack"],
                "Controller": ["GetRun", "ListRuns", "ListResults"],
            }
        ),
    ],
}
CHANNEL_OPTIONS = [
    *MESSAGE_LIMITS,
    *KEEPALIVE,
    ("grpc.service_config", json.dumps(SERVICE_CONFIG)),
    # A request that does not fit is never tried again.
    ("grpc.per_rpc_retry_buffer_size", 2 * BATCH_BYTES),
    # A name is looked up again when a connection ends, but by default only once in 30 s.
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    # Keys travel on these channels, so they must not take a web proxy's detour.
    ("grpc.enable_http_proxy", 0),
]


def bearer(token: str) -> tuple[tuple[str, str], ...]:
    """The call metadata that presents a token."""
    return (("authorization", f"Bearer {token}"),) if token else ()


def in_batches(messages: Iterable[M], most: int = 1000) -> Iterator[list[M]]:
    """Group messages into lists that each fit in one gRPC message."""
    batch: list[M] = []
    size = 0
    for message in messages:
        batch.append(message)
        size += message.ByteSize()
        if size >= BATCH_BYTES or len(batch) == most:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
