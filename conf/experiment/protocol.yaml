# @package _global_
# Other readings of the paper's open points, each named METHOD_change, on a seed of their own.
name: protocol
exhibits: wmdl_study.scripts.protocol
seed: 1
replicates: 6
draws: null
methods:
  [
    WMDL, WMDL_rate-0.1, WMDL_200-rounds, WMDL_cross-fitted,
    WMDL_constant-V, WMDL_arm-V, WMDL_boosted-V,
    MDL, MDL_rate-0.1, MDL_200-rounds, MDL_cross-fitted, MDL_256-bins,
    WDL, WDL_arm-V, WDL_boosted-V, DL,
    TL, TL_rate-0.1, TL_200-rounds, TL_hold-out,
    TL-s, TL-s_200-rounds, TL-s_hold-out, TL-s_indicators, TL-s_sees-Z,
    CF-s, CF-s_large, CF-s_EconML,
  ]
estimators:
  WMDL_rate-0.1:
    base: WMDL
    outcome_learner: {learning_rate: 0.1}
    effect_learner: {learning_rate: 0.1}
  MDL_rate-0.1: {base: WMDL_rate-0.1, effect: {weighting: none}}
  TL_rate-0.1: {base: TL, learner: {learning_rate: 0.1}}
  WMDL_200-rounds:
    base: WMDL
    outcome_learner: {n_estimators: 200}
    effect_learner: {n_estimators: 200}
  WMDL_cross-fitted: {base: WMDL, n_folds: 5}
  WMDL_arm-V: {base: WMDL, variance_learner: {_target_: sklearn.dummy.DummyRegressor}}
  WMDL_constant-V: {base: WMDL_arm-V, variance_learner: {strategy: constant, constant: 10}}
  WMDL_boosted-V: {base: WMDL, variance_learner: "${learner}"}
  WDL_arm-V: {base: WMDL_arm-V, effect: {fusion: target_only, weighting: information}}
  WDL_boosted-V: {base: WDL_arm-V, variance_learner: "${learner}"}
  MDL_256-bins: {base: MDL, outcome_learner: {min_rows_per_bin: 1}}
  MDL_200-rounds: {base: WMDL_200-rounds, effect: {weighting: none}}
  MDL_cross-fitted: {base: MDL, n_folds: 5}
  TL_200-rounds: {base: TL, learner: {n_estimators: 200}}
  TL_hold-out: {base: TL, learner: {n_estimators: 2000, early_stopping_rounds: 10}}
  TL-s_200-rounds: {base: TL_200-rounds, with_source: true}
  TL-s_hold-out: {base: TL_hold-out, with_source: true}
  TL-s_indicators:
    _target_: wmdl_study.experiments.methods.readings.TLearnerWithIndicators
    learner: ${learner}
  TL-s_sees-Z:
    _target_: wmdl_study.experiments.methods.readings.TLearnerWithZ
    learner: ${learner}
  CF-s_large: {base: CF-s, n_trees: 256, max_features: 1.0}
  CF-s_EconML:
    _target_: wmdl_study.experiments.methods.readings.EconMLForest
    n_trees: 64
    max_features: 0.6
    with_source: true
grid:
  - {fusion: homogeneous, scenario: I, n: 3000}
  - {fusion: heterogeneous, scenario: II, n: 3000}
  # n = 3000 read as the size of each source
  - {fusion: homogeneous, scenario: I, n: 30000, only: [TL-s]}
  - {fusion: heterogeneous, scenario: II, n: 30000, only: [TL-s]}
