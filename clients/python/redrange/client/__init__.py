"""A typed client for a redrange controller."""

from redrange.client.connection import Client
from redrange.client.errors import ClientError
from redrange.client.records.results import result_record
from redrange.client.records.runs import run_record
from redrange.client.targets import resolve_target

__all__ = ["Client", "ClientError", "resolve_target", "result_record", "run_record"]
