# @package _global_
# WMDL+ against EconML. A suffix -s adds the source as a feature; -t fits the target alone.
name: handwritten
exhibits: wmdl_study.scripts.handwritten
replicates: 10
draws: null
methods:
  - WMDL+
  - CausalForestDML
  - CausalForestDML-s
  - CausalForestDML-t
  - NonParamDML
  - NonParamDML-s
  - NonParamDML-t
  - DRLearner
  - DRLearner-s
  - DRLearner-t
  - LinearDML
  - LinearDML-s
  - LinearDML-t
# Outside the paper's design, fusion only labels the scenario: no method here is told it.
grid:
  - scenario: [smooth, steps, linear, constant, wide, shift, confounded, zero, costs]
    fusion: homogeneous
    n: 4000
  - scenario: [many_sites, misleading, binary, trial_and_registries, drift, conversion]
    fusion: heterogeneous
    n: 4000
  - {scenario: [I, II], fusion: [homogeneous, heterogeneous], n: 3000}
