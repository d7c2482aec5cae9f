"""What the `factuality` suite asks about: settled facts, and real and coined names."""
