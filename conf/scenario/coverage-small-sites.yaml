_target_: wmdl_study.scenarios.sites.Sites
n_sources: 50
