_target_: wmdl_study.experiments.methods.intervals.AverageEffect
