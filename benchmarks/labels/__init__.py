"""One-sided labels and priors, measured through `spasc replay`."""
