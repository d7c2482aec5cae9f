"""Rules that read what a reply claims: about a premise, or about a name."""
