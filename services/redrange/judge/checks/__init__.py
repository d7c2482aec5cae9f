"""One module for each kind of check, which defines CHECK."""
