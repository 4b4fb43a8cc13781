# @package _global_
name: coverage
exhibits: wmdl_study.scripts.coverage
replicates: 500
draws: null
n_test: 100
methods:
  [
    default, pooled, EconML, alone, borrowed, pooled-row, scales, sites, cluster, average,
    controls, importance, importance-varying, decisions, decisions-constant,
  ]
estimators:
  default:
    _target_: wmdl_study.experiments.methods.intervals.Intervals
  pooled:
    _target_: wmdl_study.experiments.methods.intervals.Intervals
    test: false
    effect: {fusion: homogeneous}
  EconML:
    _target_: wmdl_study.experiments.methods.econml_interval.TargetInterval
  # The rest cross-fit once, which takes a quarter of the default's time at these sizes.
  alone:
    _target_: wmdl_study.experiments.methods.averages.Borrowing
    way: target_alone
    n_repeats: 1
  borrowed: {base: alone, way: borrowed_models}
  pooled-row: {base: alone, way: pooled}
  scales: {_target_: wmdl_study.experiments.methods.averages.Scales, n_repeats: 1}
  sites: {_target_: wmdl_study.experiments.methods.averages.AcrossSites, n_repeats: 1}
  cluster: {_target_: wmdl_study.experiments.methods.averages.AverageCluster, n_repeats: 1}
  average: {_target_: wmdl_study.experiments.methods.intervals.AverageEffect, n_repeats: 1}
  controls: {_target_: wmdl_study.experiments.methods.controls.CheckedControls, n_repeats: 1}
  importance: {_target_: wmdl_study.experiments.methods.importance.Importance, n_repeats: 1}
  importance-varying: {base: importance, varies: true}
  decisions: {_target_: wmdl_study.experiments.methods.decisions.Decisions, n_repeats: 1}
  decisions-constant: {base: decisions, constant: true}
grid:
  - &cell {scenario: coverage, fusion: homogeneous, n: 800, only: [default, pooled, EconML]}
  - {<<: *cell, fusion: heterogeneous}
  - {<<: *cell, scenario: [coverage-clusters, coverage-binary]}
  - {<<: *cell, scenario: coverage-transfer, only: [default, pooled]}
  - <<: *cell
    scenario: [coverage-risks, coverage-confounded]
    n: 900
    only: [alone, borrowed, pooled-row, scales]
  - {scenario: coverage-three-sites, fusion: heterogeneous, n: 600, only: [sites]}
  - {scenario: coverage-small-sites, fusion: heterogeneous, n: 1200, only: [sites]}
  - {<<: *cell, scenario: coverage-cluster-trial, only: [cluster]}
  - {<<: *cell, scenario: [coverage-missing, coverage-survey], n: 400, only: [average]}
  - <<: *cell
    scenario: [coverage-survival, coverage-restricted-mean, coverage-single-arm]
    only: [average]
  - {<<: *cell, scenario: coverage-external, only: [controls]}
  - {<<: *cell, scenario: modifiers-binary, only: [importance]}
  - {<<: *cell, scenario: modifiers-clusters, only: [importance]}
  - {<<: *cell, scenario: modifiers-varying, only: [importance-varying]}
  - {<<: *cell, scenario: decisions, only: [decisions-constant]}
  - {<<: *cell, scenario: decisions-varied, only: [decisions]}
