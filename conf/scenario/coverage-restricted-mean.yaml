base: coverage-survival
measure: restricted_mean
