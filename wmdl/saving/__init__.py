"""A fitted predictor as a file that holds no training row and runs no code on loading."""
