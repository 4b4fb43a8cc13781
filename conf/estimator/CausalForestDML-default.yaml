_target_: wmdl_study.experiments.methods.econml_defaults.DefaultDML
estimator: CausalForestDML
settings: {n_jobs: 1} # the study runs replicates in parallel
