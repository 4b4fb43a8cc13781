"""Step 1 of Algorithm 1: the outcome, the propensity and the terms of the weight."""
