# yaml-language-server: $schema=grid.schema.json
#
# Two examples from the tests of the ACE authors' code.

seed: 2027

experiments:
  online_all_actions:
    environment: {name: mountain_car, time_limit: 1000}
    features: &features {name: tile_coding, tiles: [5, 5], tilings: 8, bias: true}
    experience: online
    runs: 10
    steps: 10000
    episodes: 10                    # stops each run sooner; later checkpoints repeat its weights
    checkpoint_every: 500
    learners:
      ace-all-actions:
        name: ace
        critic: gq
        actor: all_actions
        interest: episodic
        gamma: 1
        lambda: 0.9
        alpha_actor: 0.1
        alpha_critic: 0.2
        alpha_correction: 0.001

  # Only some runs solve the task with these step sizes, so look at the single runs in the report.
  direct_tdc:
    environment: mountain_car
    features: *features
    experience: uniform
    runs: 30
    steps: 20000
    checkpoint_every: 1000
    learners:
      ace-direct:
        name: ace
        critic: tdc
        emphasis: direct
        gamma: 1
        alpha_actor: 0.0005
        alpha_critic: 0.1
        alpha_correction: 0.0005
        alpha_emphasis: 0.9
