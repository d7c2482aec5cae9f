"""Results in the formats of `export`, and their redaction."""
