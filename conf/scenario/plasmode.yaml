# Your own covariates and sources, with a simulated arm and outcome. docs/study.md has an example.
_target_: wmdl_study.scenarios.plasmode.Plasmode
read:
  _target_: wmdl_study.experiments.covariates.CovariateReader
  categorical: []
  encoding: utf-8
  sheet: null
path: null
covariates: []
source: null
target: null
baseline: null
effect: null
treatment: null
outcome: continuous
noise: 1.0
disagreement: 0.5
