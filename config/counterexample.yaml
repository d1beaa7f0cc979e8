# yaml-language-server: $schema=grid.schema.json
#
# The ACE paper's counterexample. The actor cannot tell states 1 and 2 apart, and the behaviour
# mostly visits the worse one. ACE reaches the optimum, 1.25; OffPAC settles at 0.875.

seed: 2027

experiments:
  counterexample:
    environment: aliased_states
    features: aliased
    experience: {name: behaviour, policy: [0.25, 0.75]}
    runs: 30
    steps: 100000
    checkpoint_every: 1000
    evaluation: {objectives: [exact]}
    learners:
      ace: &ace
        name: ace
        critic: tdc
        critic_features: one_hot
        gamma: 1
        eta: 1
        alpha_actor: 0.01
        alpha_critic: 0.05
        alpha_correction: 0         # which makes the critic plain TD
      offpac: {<<: *ace, eta: 0}
