"""Makes a case of a row's columns, whatever the format of its file."""
