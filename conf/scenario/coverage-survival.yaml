_target_: wmdl_study.scenarios.incomplete.Censored
