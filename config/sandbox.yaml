# yaml-language-server: $schema=grid.schema.json
#
# Neural learners on an empty grid with a random start and goal. They need the extra `deep`.

seed: 2027

experiments:
  a2c_coordinates:                  # the shortest way takes 6.67 steps on average
    environment: &large {name: sandbox, rows: 10, columns: 10, time_limit: 100}
    experience: online
    runs: 10
    episodes: 5000                  # a run stops here; later checkpoints repeat its last weights
    steps: 200000
    checkpoint_every: 10000
    evaluation: &evaluation {episodes: 50, discount: 0.9}   # so that shorter ways score higher
    learners:
      a2c: {name: a2c}

  a2c_planes:                       # images get a convolutional net; the shortest way takes 3.33
    environment: &small {name: sandbox, rows: 5, columns: 5, observation: planes, time_limit: 100}
    experience: online
    runs: 10
    episodes: 5000
    steps: 120000
    checkpoint_every: 6000
    evaluation: *evaluation
    learners:
      a2c: {name: a2c}

  cloning_coordinates:
    environment: *large
    experience: expert
    runs: 10
    steps: 20000
    evaluation: *evaluation
    learners:
      probabilities: {name: cloning}
      actions: {name: cloning, targets: actions}

  cloning_planes:
    environment: *small
    experience: expert
    runs: 10
    steps: 5000
    evaluation: *evaluation
    learners:
      probabilities: {name: cloning, updates: 1000}
