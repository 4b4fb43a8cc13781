base: decisions
gap: 1.0
