_target_: wmdl_study.scenarios.decisions.Decisions
