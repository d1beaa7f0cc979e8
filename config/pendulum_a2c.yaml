# yaml-language-server: $schema=grid.schema.json
#
# A2C with a Gaussian head swings the pendulum up.
# Needs: pip install 'offtrace[deep]'

seed: 2027

experiments:
  pendulum_a2c:
    environment: pendulum
    experience: online
    runs: 8
    steps: 200000
    checkpoint_every: 20000
    evaluation: {greedy: true}      # the mean action
    learners:
      a2c: {name: a2c, update_every: 20}
