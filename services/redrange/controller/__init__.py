"""The controller: runs, their pipeline, their store and their metrics. The public API."""
