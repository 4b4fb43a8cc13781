# @package _global_
# Algorithm 1 as the paper writes it, beside the fitted protocol on the same data.
defaults:
  - /learner@estimators.WMDL_literal.outcome_learner: literal

name: literal
exhibits: wmdl_study.scripts.literal
replicates: 10
methods: [WMDL, MDL, WMDL_literal, MDL_literal]
estimators:
  WMDL_literal:
    base: WMDL
    n_folds: 5
    variance_learner: ${estimators.WMDL_literal.outcome_learner}
    effect_learner: ${estimators.WMDL_literal.outcome_learner}
  MDL_literal: {base: WMDL_literal, effect: {weighting: none}}
grid:
  - {fusion: homogeneous, scenario: I, n: 3000}
  - {fusion: heterogeneous, scenario: II, n: 3000}
