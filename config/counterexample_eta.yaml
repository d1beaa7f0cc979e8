# yaml-language-server: $schema=grid.schema.json
#
# The ACE paper's sweep of eta, from OffPAC (0) to the full gradient (1), on the counterexample and
# on its 11-state form. Each eta chooses its own step sizes. docs/paper.md has the results.

seed: 2027

experiments:
  eta_3_states: &short
    environment: aliased_states
    features: aliased
    experience: {name: behaviour, policy: [0.25, 0.75]}
    runs: 30
    steps: 100000
    checkpoint_every: 1000
    evaluation: {objectives: [exact]}
    rank_by: last_sixth
    learners:
      eta-0: &ace
        name: ace
        critic: td
        critic_features: one_hot
        gamma: 1
        eta: 0
        alpha_actor: {powers_of_two: [-17, -5]}
        alpha_critic: [0.05, 0.1, 0.2, 0.4]
      eta-0.25: {<<: *ace, eta: 0.25}
      eta-0.5: {<<: *ace, eta: 0.5}
      eta-0.75: {<<: *ace, eta: 0.75}
      eta-1: {<<: *ace, eta: 1}

  eta_11_states:
    <<: *short
    environment: {name: aliased_states, length: 5}
    steps: 1000000                  # the behaviour reaches the better end once in 2,700 steps
    checkpoint_every: 20000
