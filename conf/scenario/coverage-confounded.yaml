_target_: wmdl_study.scenarios.risks.Risks
hidden: 1.0
