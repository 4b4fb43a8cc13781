_target_: wmdl_study.experiments.methods.econml_defaults.DefaultDML
estimator: LinearDML
