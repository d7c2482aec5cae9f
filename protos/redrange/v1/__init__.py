"""The gRPC contracts: generated code, and helpers for its messages."""
