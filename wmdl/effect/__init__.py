"""Steps 2 and 3 of Algorithm 1: the direct learner, and borrowing between sources."""
