_target_: wmdl_study.scenarios.risks.Risks
