"""The one place that imports every service and wires them together."""
