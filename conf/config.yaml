defaults:
  - schema
  - _self_
  - scenario: null
  - learner: fast
  - backend: local
  - experiment: null
  - override hydra/job_logging: console

name: study

# Each block is a product of cells. `only` limits it to some of the methods; seed, draws, n_test,
# learner, learner.KEY and estimators.NAME.KEY are swept; any other key is a scenario parameter.
grid:
  - {scenario: I, fusion: homogeneous, n: 3000}
fusion: null # like scenario= and n=, it overrides the grid
n: null # rows in all sources together

methods: [WMDL, MDL, WDL, DL, TL, SL, XL, CF, TL-s, SL-s, XL-s, CF-s]
estimators: {} # variants, as NAME: {base: OTHER, argument: value}
metrics: [] # names of files in metric/, scored beside mse and bias
store_predictions: false # true lets a later metric be scored with no refit

replicates: 100
draws: 10 # of the scenario's parameters; 1 fixes them, null redraws them for each replicate
n_test: 1000
seed: 0

n_jobs: -1
output_dir: outputs/${name}
set_aside_stale: false # true replaces the rows that today's config, data or code would change
recompute: false # true computes again the rows that were only read from the CSVs, as in a clone
exhibits: wmdl_study.scripts.overview
against: null # the column on a sweep's horizontal axis; null chooses one
plot: true

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${expanduser:${output_dir}}/checkpoints/hydra
  callbacks:
    requeue: {_target_: wmdl_study.experiments.requeue.Requeue, times: 20}
  hydra_logging:
    root: {level: WARNING}
    loggers:
      hydra: {level: INFO}
      wmdl_study: {level: INFO}
  help:
    header: "wmdl-study: simulate, fit and score multi-source estimators of treatment effects."
