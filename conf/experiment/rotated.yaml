# @package _global_
# How much of WMDL+'s lead on the paper's design comes from its steps following the columns.
name: rotated
exhibits: wmdl_study.scripts.rotated
replicates: 10
methods: [WMDL+, WMDL, BCF]
grid:
  - {scenario: [I, rotated], fusion: homogeneous, n: 3000}
