_target_: wmdl_study.scenarios.theory.Gap
