"""The HTTP machinery that targets share."""
