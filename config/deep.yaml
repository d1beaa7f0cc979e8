# yaml-language-server: $schema=grid.schema.json
#
# Small networks beside tile coding, each with one setting for three classic tasks.
# docs/networks.md shows the result.

seed: 2027

suites:
  deep: [deep_mountain_car, deep_acrobot, deep_cart_pole]

experiments:
  deep_mountain_car: &task
    environment: {name: mountain_car, time_limit: 1000}
    features: {name: tile_coding, tiles: [8, 8], tilings: 8}     # only SARSA uses these
    experience: online
    runs: 30
    steps: 100000
    checkpoint_every: 10000
    evaluation: {episodes: 10, max_steps: 500}
    learners:
      dqn: {name: dqn, hidden: 32-32, scale_inputs: running, alpha: [0.0003, 0.001, 0.003]}
      stream-q: {name: stream_q, hidden: 32-32, lambda: [0.4, 0.8, 0.95]}
      sarsa: {name: sarsa, gamma: 0.99, lambda: 0.9, trace: replacing, alpha: [0.03, 0.1, 0.3]}

  deep_acrobot:
    <<: *task
    environment: {name: acrobot, time_limit: 500}
    features: {name: tile_coding, tiles: [2, 2, 2, 2, 4, 4], tilings: 8}

  deep_cart_pole:
    <<: *task
    environment: {name: cart_pole, time_limit: 500}
    features:
      name: tile_coding
      tiles: [4, 4, 6, 6]
      tilings: 8
      low: [-2.4, -3, -0.21, -3.5]
      high: [2.4, 3, 0.21, 3.5]
