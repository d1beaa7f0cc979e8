# yaml-language-server: $schema=grid.schema.json
#
# The swarm plays Ms. Pac-Man from its RAM, and a neural net learns to imitate it. The swarm's
# scores are in the report's pictures; so few steps are far too few for the net to match them.
# Needs: pip install 'offtrace[atari,deep]'

seed: 2027

experiments:
  ms_pacman:
    environment: {name: gymnasium, id: ALE/MsPacman-v5, kwargs: {obs_type: ram}}
    experience:
      name: swarm
      walkers: 67
      max_epochs: 500
      reward_scale: 2
      dt: {mean: 5, deviation: 2, low: 3, high: 100}   # how often an action is repeated
    runs: 2
    steps: 2000                     # about a minute of one core for each run
    checkpoint_every: 1000
    evaluation: {episodes: 3, max_steps: 2000}
    learners:
      cloning: {name: cloning, updates: 1000}
