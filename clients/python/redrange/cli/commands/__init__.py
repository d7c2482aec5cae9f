"""Each command's options. They import their work on use, so that --help is quick."""
