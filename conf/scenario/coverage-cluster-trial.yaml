_target_: wmdl_study.scenarios.sites.ClusterTrial
