_target_: wmdl_study.scenarios.modifiers.Modifiers
