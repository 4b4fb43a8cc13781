_target_: wmdl_study.scenarios.random_problem.RandomProblem
stream: 0
problem: 0
