# yaml-language-server: $schema=grid.schema.json
#
# Baird's counterexample. Every true value is 0, which the features can represent, yet off-policy TD
# diverges. Gradient-TD methods drive the projected Bellman error toward 0.

seed: 2027

experiments:
  baird:
    environment: baird
    predict: {policy: [0, 1], gamma: 0.99}
    experience: {name: behaviour, policy: [0.857142857142857, 0.142857142857143]}   # 6/7 and 1/7
    features:
      name: table
      rows:
        - [2, 0, 0, 0, 0, 0, 0, 1]
        - [0, 2, 0, 0, 0, 0, 0, 1]
        - [0, 0, 2, 0, 0, 0, 0, 1]
        - [0, 0, 0, 2, 0, 0, 0, 1]
        - [0, 0, 0, 0, 2, 0, 0, 1]
        - [0, 0, 0, 0, 0, 2, 0, 1]
        - [0, 0, 0, 0, 0, 0, 1, 2]
    runs: 30
    steps: 5000
    checkpoint_every: 50
    evaluation: {objectives: [projected_bellman_error, value_error]}
    learners:
      td: &td
        name: prediction
        critic: td
        alpha_critic: 0.01
        initial_weights: [1, 1, 1, 1, 1, 1, 10, 1]
      tdc: {<<: *td, critic: tdc, alpha_critic: 0.005, alpha_correction: 0.05}
      tdrc: {<<: *td, critic: tdrc}
