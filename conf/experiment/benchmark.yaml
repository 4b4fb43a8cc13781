# @package _global_
# WMDL+ against the methods that a statistician would pick, on problems drawn at random.
# This stream is for the report alone. Try changes to the estimator on experiment=tuning.
name: benchmark
exhibits: wmdl_study.scripts.benchmark
replicates: 2
draws: 1
methods: [WMDL+, BART, BCF, GLM, CausalForestDML-default, LinearDML-default]
# Fusion is only a label here: each problem draws how far its sources agree.
grid:
  - &block {scenario: random, fusion: heterogeneous, stream: 3, n: 300, problem: [0, 1, 2, 3, 4]}
  - {<<: *block, n: 600, problem: [5, 6, 7, 8, 9, 10, 11, 12, 13]}
  - {<<: *block, n: 1200, problem: [14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25]}
  - {<<: *block, n: 2500, problem: [26, 27, 28, 29, 30, 31, 32, 33, 34]}
  - {<<: *block, n: 5000, problem: [35, 36, 37, 38]}
  - {<<: *block, n: 30000, problem: 39}
