# A shorter boosting path than the paper's; see literal.yaml.
_target_: wmdl_study.experiments.methods.boosting.Boosting
learning_rate: 0.15
n_estimators: 100
max_depth: 6
min_rows_per_bin: 5 # fits on 1,280 rows or more keep XGBoost's 256 bins
n_jobs: 1
