# @package _global_
# WMDL+ against three newer multi-source learners, on the handwritten scenarios.
defaults:
  - handwritten
  - _self_

name: competitors
exhibits: wmdl_study.scripts.competitors
methods: [WMDL+, MSR, MSR-c, TMA, QR]
