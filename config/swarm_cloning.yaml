# yaml-language-server: $schema=grid.schema.json
#
# The swarm plans episodes of cart-pole, and a neural net learns to imitate them.
# Needs: pip install 'offtrace[deep]'

seed: 2027

experiments:
  swarm_cloning:
    environment: {name: cart_pole, time_limit: 500}
    experience: {name: swarm, walkers: 50}
    runs: 10
    steps: 20000                    # 40 planned episodes a run
    checkpoint_every: 2000
    evaluation:
      episodes: 20
      greedy: true                  # planned actions are mostly random; the net's favourite is not
    learners:
      cloning: {name: cloning}
