# @package _global_
# What each part of the default's last step is worth on random problems that it was not tuned on.
name: members
exhibits: wmdl_study.scripts.members
replicates: 1
draws: 1
methods:
  [
    WMDL+, without-linear, without-ridge, without-splines, without-kernel, without-trees,
    without-information, always-pool,
  ]
estimators:
  without-linear: {base: WMDL+, effect: {members: [ridge, splines, kernel, trees, boosting]}}
  without-ridge: {base: WMDL+, effect: {members: [linear, splines, kernel, trees, boosting]}}
  without-splines: {base: WMDL+, effect: {members: [linear, ridge, kernel, trees, boosting]}}
  without-kernel: {base: WMDL+, effect: {members: [linear, ridge, splines, trees, boosting]}}
  without-trees: {base: WMDL+, effect: {members: [linear, ridge, splines, kernel, boosting]}}
  without-information: {base: WMDL+, effect: {weighting: none}}
  always-pool: {base: WMDL+, effect: {fusion: homogeneous}}
grid:
  - &block
    scenario: random
    fusion: heterogeneous
    stream: 4
    n: 600
    problem:
      [
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19,
        20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39,
      ]
  - <<: *block
    n: 1500
    problem:
      [
        40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59,
        60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71, 72, 73, 74, 75, 76, 77, 78, 79,
      ]
  - <<: *block
    n: 4000
    problem:
      [
        80, 81, 82, 83, 84, 85, 86, 87, 88, 89, 90, 91, 92, 93, 94, 95, 96, 97, 98, 99,
        100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114, 115, 116, 117, 118, 119,
      ]
