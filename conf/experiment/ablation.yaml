# @package _global_
# From the paper's WMDL to WMDL+, one change at a time; then WMDL+ with one part changed.
name: ablation
exhibits: wmdl_study.scripts.ablation
replicates: 10
draws: null
methods:
  [
    WMDL, cross-fitting, stacked-outcome, stacked-effect, spline-propensity, pooled-variance,
    no-transfer-term, WMDL+, true-nuisances,
    without-linear, without-ridge, without-splines, without-kernel, without-trees,
    without-boosting, without-information, with-transfer, with-refit,
  ]
estimators:
  cross-fitting: {base: WMDL, n_folds: 4}
  stacked-outcome: {base: cross-fitting, outcome_learner: null}
  stacked-effect: {base: stacked-outcome, effect: {effect_learner: null}}
  spline-propensity: {base: stacked-outcome, effect_learner: null, propensity_learner: null}
  pooled-variance: {base: spline-propensity, variance_learner: null}
  no-transfer-term: {base: pooled-variance, effect: {weighting: information}}
  true-nuisances: {base: WMDL+, tell_fusion: true, oracle: [main_effect, propensity]}
  without-linear: {base: WMDL+, effect: {members: [ridge, splines, kernel, trees, boosting]}}
  without-ridge: {base: WMDL+, effect: {members: [linear, splines, kernel, trees, boosting]}}
  without-splines: {base: WMDL+, effect: {members: [linear, ridge, kernel, trees, boosting]}}
  without-kernel: {base: WMDL+, effect: {members: [linear, ridge, splines, trees, boosting]}}
  without-trees: {base: WMDL+, effect: {members: [linear, ridge, splines, kernel, boosting]}}
  without-boosting: {base: WMDL+, effect: {members: [linear, ridge, splines, kernel, trees]}}
  without-information: {base: WMDL+, effect: {weighting: none}}
  with-transfer: {base: WMDL+, effect: {weighting: both}}
  with-refit: {base: WMDL+, n_refits: 1}
grid:
  - {scenario: I, fusion: homogeneous, n: 3000}
  - {scenario: II, fusion: heterogeneous, n: 3000}
  - {scenario: [smooth, steps, linear, shift, confounded], fusion: homogeneous, n: 4000}
  - {scenario: [misleading, binary], fusion: heterogeneous, n: 4000}
  # Boosting takes part only in large samples.
  - {scenario: binary, fusion: heterogeneous, n: 200000, only: [WMDL+, without-boosting]}
