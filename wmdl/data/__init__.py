"""Users' columns in, one checked `Dataset` out."""
