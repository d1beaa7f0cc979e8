# yaml-language-server: $schema=grid.schema.json
#
# Edit this file, then run `snakemake --cores 2`. Only what is new gets computed.
# `offtrace plan` shows the cost beforehand, and `offtrace list` every name and parameter.

seed: 2027

experiments:
  mountain_car:                     # becomes results/mountain_car/
    environment: mountain_car
    features: {name: tile_coding, tiles: [4, 4], tilings: 8, bias: true}
    experience: {name: behaviour, policy: uniform}
    runs: 30                        # 15 choose each learner's setting; the other 15 are reported
    steps: 100000
    checkpoint_every: 5000          # the policy is stored, and later evaluated, this often
    evaluation: &evaluation
      # episodic starts where episodes start; excursions, from states that the behaviour visits.
      objectives: [episodic, excursions]
      episodes: 20
      max_steps: 1000
    learners:
      ace-direct:                   # a label of your choice, used in plots and paths
        name: ace
        critic: tdrc                # tdc | tdrc | etd | gq
        emphasis: direct            # trace | direct | ideal
        gamma: 0.95
        # A list sweeps a parameter, and the grid is the product of the lists: 6 x 4 here.
        alpha_actor: {powers_of_two: [-8, -3]}    # 2^-8 ... 2^-3, both ends included
        alpha_critic: [0.0625, 0.125, 0.25, 0.5]
        alpha_emphasis: 0.0625
        lambda: 0
      ace-trace:
        name: ace
        critic: tdrc
        emphasis: trace
        gamma: 0.95
        alpha_actor: {powers_of_two: [-12, -7]}
        alpha_critic: [0.0625, 0.125, 0.25, 0.5]
        lambda: 0
      offpac:
        name: ace
        critic: tdrc
        eta: 0                      # no emphasis: this is OffPAC
        gamma: 0.95
        alpha_actor: {powers_of_two: [-3, 2]}
        alpha_critic: [0.0625, 0.125, 0.25, 0.5]
        lambda: 0

  puddle_world:
    environment: puddle_world
    features: {name: tile_coding, tiles: [2, 2], tilings: 2, bias: true}
    experience: {name: behaviour, policy: [0.45, 0.05, 0.45, 0.05]}   # up, down, right, left
    runs: 30
    steps: 100000
    checkpoint_every: 5000
    evaluation: *evaluation         # the same as above
    learners:
      ace-direct:
        name: ace
        critic: tdrc
        emphasis: direct
        gamma: 0.95
        alpha_actor: {powers_of_two: [-12, -8]}
        alpha_critic: [0.03125, 0.0625, 0.125, 0.25]
        alpha_emphasis: 0.03125
        lambda: [0, 0.5]
      ace-trace:
        name: ace
        critic: tdrc
        emphasis: trace
        gamma: 0.95
        alpha_actor: {powers_of_two: [-18, -13]}
        alpha_critic: {powers_of_two: [-8, -5]}
        lambda: 0.5
      offpac:
        name: ace
        critic: tdrc
        eta: 0
        gamma: 0.95
        alpha_actor: {powers_of_two: [-9, -5]}
        alpha_critic: [0.03125, 0.0625, 0.125, 0.25]
        lambda: [0, 0.5]
