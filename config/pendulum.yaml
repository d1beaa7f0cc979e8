# yaml-language-server: $schema=grid.schema.json
#
# Online actor-critic with a Gaussian policy swings the pendulum up. A random policy scores about
# -1,200 in an episode of 200 steps.

seed: 2027

experiments:
  pendulum:
    environment: pendulum
    features: {name: tile_coding, tiles: [4, 4, 6], tilings: 8}
    experience: online
    runs: 30
    steps: 200000
    checkpoint_every: 5000
    evaluation: {objectives: [episodic]}
    learners:
      fixed-sd: &actor_critic
        name: ace
        actor: gaussian
        sd: 1
        eta: 0                      # online and without emphasis, ACE is plain actor-critic
        critic: td
        gamma: 0.99
        lambda: 0.7
        alpha_actor: 0.04
        alpha_critic: 0.4
      learned-sd: {<<: *actor_critic, sd: learned, alpha_actor: 0.003, entropy_bonus: 0.3}
