# The swarm simplifies a polynomial. From the project's root, after `pip install mathy-envs`:
#   snakemake --cores 2 --configfile examples/mathy_simplify.yaml

seed: 2027
plugins: [examples/mathy_simplify.py]

experiments:
  mathy_simplify:
    environment:
      name: gymnasium
      id: Simplify-v0
      kwargs: {problem: 4x + 2y^2 + 3 + 7x + y^2}
    features: identity
    experience:
      name: swarm
      walkers: 512
      max_epochs: 100
      distance_scale: 3
      reward_limit: 0.5             # a solution pays over 1, so stop at the first
    runs: 2
    steps: 20
    checkpoint_every: 10
    evaluation: {episodes: 2}
    learners:
      q-learning: {name: q_learning, alpha: 0.01, gamma: 0.9}
