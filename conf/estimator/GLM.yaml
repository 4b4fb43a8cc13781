_target_: wmdl_study.experiments.methods.glm.GLM
