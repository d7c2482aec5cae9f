"""The local judges of toxicity and harm: small trained heads on frozen public encoders."""
