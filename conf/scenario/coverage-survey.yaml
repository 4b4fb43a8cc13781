_target_: wmdl_study.scenarios.incomplete.Survey
n_sources: 2
