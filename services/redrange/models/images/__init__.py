"""What a vision model needs before it generates."""
