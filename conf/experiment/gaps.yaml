# @package _global_
# Is fusing safe? The other sources' effects move away from the target's, step by step.
name: gaps
exhibits: wmdl_study.scripts.gaps
replicates: 50
draws: null
methods: [WMDL+, always-pool, target-alone]
estimators:
  always-pool: {base: WMDL+, effect: {fusion: homogeneous}}
grid:
  - &trials
    scenario: gap
    fusion: heterogeneous # one label, so that cells of equal n share their random streams
    n: 2400
    n_sources: 4
    target_rows: 600
    other_rows: 600
    slope: [0.0, 0.15]
    where: level
    gap: [-3.5, 0.0, 2.0, 3.5, 6.0]
  - {<<: *trials, slope: 0.15, where: slope}
  - {<<: *trials, slope: 0.0, n_sources: 12, target_rows: 200, other_rows: 200}
  - {<<: *trials, slope: 0.0, n: 20150, n_sources: 2, target_rows: 150, other_rows: 20000}
