_target_: wmdl_study.experiments.methods.bayesian_trees.BCF
