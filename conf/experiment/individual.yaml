# @package _global_
# The interval for each person's effect against a causal forest's, on problems drawn at random.
# This stream is for the report alone.
name: individual
exhibits: wmdl_study.scripts.individual
replicates: 1
draws: 1
methods: [WMDL-interval, forest-interval]
estimators:
  WMDL-interval:
    _target_: wmdl_study.experiments.methods.individual.IndividualIntervals
  forest-interval: {base: CausalForestDML-default, interval: true}
grid:
  - &block {scenario: random, fusion: heterogeneous, stream: 3, n: 300, problem: [0, 1, 2, 3, 4]}
  - {<<: *block, n: 600, problem: [5, 6, 7, 8, 9, 10, 11, 12, 13]}
  - {<<: *block, n: 1200, problem: [14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25]}
  - {<<: *block, n: 2500, problem: [26, 27, 28, 29, 30, 31, 32, 33, 34]}
  - {<<: *block, n: 5000, problem: [35, 36, 37, 38, 39]}
