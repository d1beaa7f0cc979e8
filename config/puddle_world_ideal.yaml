# yaml-language-server: $schema=grid.schema.json
#
# The ACE paper's four further learners on puddle world, with `ideal` emphasis. A step costs as much
# as the episode so far, so the grid is coarser than that of config/paper.yaml, whose experience
# they share. docs/paper.md has the results.

seed: 2027

experiments:
  puddle_world_ideal:
    environment: puddle_world
    features: {name: tile_coding, tiles: [2, 2], tilings: 2, bias: true}
    experience: {name: behaviour, policy: [0.45, 0.05, 0.45, 0.05]}
    runs: 30
    steps: 100000
    checkpoint_every: 1000
    evaluation: {objectives: [episodic, excursions], episodes: 50, max_steps: 1000}
    search: race
    interval: t                     # the mean, as in the paper
    keep_policies: best
    learners:
      ideal-tdrc: &ideal
        name: ace
        critic: tdrc
        emphasis: ideal
        gamma: 0.95
        lambda: [0, 0.75]
        alpha_actor: &sizes {powers_of_two: [-14, 0, 2]}
        alpha_critic: *sizes
      ideal-etd: {<<: *ideal, critic: etd}
      ideal-tdrc-episodic: {<<: *ideal, interest: episodic}
      ideal-etd-episodic: {<<: *ideal, critic: etd, interest: episodic}
