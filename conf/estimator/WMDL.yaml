# The paper's protocol. docs/reproduction.md gives the evidence for each choice.
_target_: wmdl_study.experiments.methods.direct.Direct
tell_fusion: true
weighting: both
n_folds: 1
n_refits: 0
outcome_learner: ${learner}
effect_learner: ${learner}
variance_learner:
  _target_: sklearn.tree.DecisionTreeRegressor
  max_depth: 6
propensity_learner:
  _target_: sklearn.linear_model.LogisticRegression
source_learner:
  _target_: sklearn.linear_model.LogisticRegression
