# yaml-language-server: $schema=grid.schema.json
#
# The ACE paper's counterexamples as its authors ran them: the actor is given the true values, and
# True-ACE the exact emphasis too. docs/paper.md has the results.

seed: 2027

experiments:
  true_3_states: &short
    environment: aliased_states
    features: aliased
    experience: {name: behaviour, policy: [0.25, 0.75]}
    runs: 100
    steps: 4000                     # 2,000 episodes
    checkpoint_every: 80
    evaluation: {objectives: [exact]}
    rank_by: last_sixth
    learners:
      ace: &ace {name: ace, critic: true_values, gamma: 1, alpha_actor: 0.1}
      offpac: {<<: *ace, eta: 0}
      true-ace: {<<: *ace, emphasis: exact}

  true_11_states:
    <<: *short
    environment: {name: aliased_states, length: 5}
    steps: 110000
    checkpoint_every: 2200
    learners:
      ace: &swept {<<: *ace, alpha_actor: [0.00005, 0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01]}
      offpac: {<<: *swept, eta: 0}
      true-ace: {<<: *swept, emphasis: exact}
