"""Exports the meters over HTTP. Only a server that is asked to imports this."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import prometheus_client

from redrange.runtime.errors import InvalidInput
from redrange.runtime.telemetry.meters import METERS

log = logging.getLogger(__name__)

# From a commit to a slow model's batch.
SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


@contextmanager
def exporting(address: str) -> Iterator[None]:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 1 << 16):
        raise InvalidInput("write REDRANGE_METRICS_LISTEN as HOST:PORT")
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    for meter in METERS:
        buckets = {"buckets": SECONDS} if meter.kind == "Histogram" else {}
        make = getattr(prometheus_client, meter.kind)
        meter.collector = make(meter.name, meter.meaning, meter.labels, "redrange", **buckets)
        for value in meter.known:
            meter.add(0, value)
    try:
        server, _ = prometheus_client.start_http_server(int(port), host.strip("[]"))
    except OSError as error:
        raise InvalidInput(
            f"cannot listen on {address}, for REDRANGE_METRICS_LISTEN: {error.strerror}"
        ) from None
    log.info("metrics on http://%s:%d/metrics", host, server.server_port)
    with server:
        try:
            yield
        finally:
            server.shutdown()
