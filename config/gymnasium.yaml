# yaml-language-server: $schema=grid.schema.json
#
# Any Gymnasium id with discrete actions.

seed: 2027

experiments:
  frozen_lake:                      # exposes its transition table, so it runs compiled
    environment: {name: gymnasium, id: FrozenLake-v1, kwargs: {is_slippery: false}}
    experience: online
    runs: 20
    steps: 30000
    checkpoint_every: 1000
    learners:
      q-learning: {name: q_learning, alpha: [0.1, 0.5], gamma: 0.8, epsilon: 0.5}

  blackjack:                        # plain Python with Tuple observations, in parallel processes
    environment: {name: gymnasium, id: Blackjack-v1}
    experience: online
    runs: 10
    steps: 20000
    checkpoint_every: 4000
    evaluation: {episodes: 200}
    learners:
      q-learning: {name: q_learning, alpha: 0.05, gamma: 1}
      sarsa: {name: sarsa, alpha: 0.05, gamma: 1, lambda: 0.8}
