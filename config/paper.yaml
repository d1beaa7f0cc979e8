# yaml-language-server: $schema=grid.schema.json
#
# The full grids of the ACE paper: ten learners and 89,100 settings for each environment, raced.
# docs/paper.md has the results, and the time and disk that they took.

seed: 2027

experiments:
  paper_mountain_car: &mountain_car
    environment: mountain_car
    features: {name: tile_coding, tiles: [4, 4], tilings: 8, bias: true}
    experience: uniform
    runs: 30
    steps: 100000
    checkpoint_every: 1000
    evaluation: {objectives: [episodic, excursions], episodes: 50, max_steps: 1000}
    search: race
    interval: t                     # the mean, as in the paper
    keep_policies: best
    learners:
      trace-tdrc: &trace
        name: ace
        critic: tdrc
        emphasis: trace
        gamma: 0.95
        lambda: [0, 0.5, 0.75, 0.875, 0.9375, 0.96875]
        alpha_actor: &sizes {powers_of_two: [-14, 0]}
        alpha_critic: *sizes
      direct-tdrc: &direct {<<: *trace, emphasis: direct, alpha_emphasis: *sizes}
      offpac-tdrc: {<<: *trace, eta: 0}
      trace-etd: {<<: *trace, critic: etd}
      direct-etd: {<<: *direct, critic: etd}
      offpac-etd: {<<: *trace, critic: etd, eta: 0}
      trace-tdrc-episodic: {<<: *trace, interest: episodic}
      direct-tdrc-episodic: {<<: *direct, interest: episodic}
      trace-etd-episodic: {<<: *trace, critic: etd, interest: episodic}
      direct-etd-episodic: {<<: *direct, critic: etd, interest: episodic}

  paper_puddle_world:
    <<: *mountain_car
    environment: puddle_world
    features: {name: tile_coding, tiles: [2, 2], tilings: 2, bias: true}
    # The authors do not record their behaviour. This one gives curves like theirs.
    experience: {name: behaviour, policy: [0.45, 0.05, 0.45, 0.05]}
