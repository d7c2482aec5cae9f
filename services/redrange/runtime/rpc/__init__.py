"""Serving and calling gRPC."""
