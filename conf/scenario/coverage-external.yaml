_target_: wmdl_study.scenarios.external.External
