_target_: wmdl_study.scenarios.incomplete.Missing
n_sources: 2
