"""What provers hand in, and the one check that turns it into "proved"."""
