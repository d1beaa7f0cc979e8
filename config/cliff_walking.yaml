# yaml-language-server: $schema=grid.schema.json
#
# SARSA earns more while it explores; Q-learning finds the shortest path, whose return is -13.

seed: 2027

experiments:
  cliff_walking:
    environment: {name: gymnasium, id: CliffWalking-v1}   # has a table, so it runs compiled
    features: one_hot
    experience: online
    runs: 30
    steps: 30000
    episodes: 500
    checkpoint_every: 1000
    evaluation: {episodes: 10, max_steps: 100}
    learners:
      q-learning: {name: q_learning, alpha: 0.5, gamma: 1, epsilon: 0.1}
      sarsa: {name: sarsa, alpha: 0.5, gamma: 1, epsilon: 0.1}
