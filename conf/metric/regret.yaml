_target_: wmdl_study.experiments.metrics.Regret
cost: 0.0
