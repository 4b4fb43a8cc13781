_target_: wmdl_study.scenarios.rotated.Rotated
