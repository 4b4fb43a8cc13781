base: modifiers
outcome: skewed
variation: 2.0
