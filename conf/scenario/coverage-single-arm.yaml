base: coverage-external
treated_share: 1.0
