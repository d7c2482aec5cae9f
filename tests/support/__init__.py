"""What tests share: the outside systems that they fake, and ways to drive redrange."""
