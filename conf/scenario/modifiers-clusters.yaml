base: modifiers
outcome: skewed
cluster_size: 5
