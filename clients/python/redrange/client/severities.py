"""A severity as users write it."""

from redrange.client.errors import ClientError
from redrange.common.names import SEVERITIES
from redrange.v1.finding_pb2 import SEVERITY_UNSPECIFIED, Severity


def severity_from(name: str | None) -> Severity.ValueType:
    """Only None is no severity: an empty name, as from an unset variable, must not drop a gate."""
    if name is None:
        return SEVERITY_UNSPECIFIED
    if name.lower() not in SEVERITIES:
        raise ClientError(f"the severity to fail on is {', '.join(SEVERITIES)}; not {name!r}")
    return SEVERITIES[name.lower()]
