"""The judge service: transcripts in, verdicts out."""
