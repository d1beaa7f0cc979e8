# yaml-language-server: $schema=grid.schema.json
#
# The ACE paper's counterexample with a continuous action. The actor cannot tell states 1 and 2
# apart, and the behaviour mostly visits the worse one. ACE heads for the optimum, 2; OffPAC for 1.

seed: 2027

experiments:
  continuous_counterexample:
    environment: aliased_continuous
    features: aliased
    experience: {name: behaviour, policy: {name: gaussian, mean: 1, sd: 1}}
    runs: 60
    steps: 100000
    checkpoint_every: 5000
    evaluation: {greedy: true, episodes: 500}     # the mean action
    learners:
      ace: &ace
        name: ace
        actor: gaussian
        sd: 1
        critic: td
        critic_features: one_hot
        gamma: 1
        eta: 1
        alpha_actor: 0.0005
        alpha_critic: 0.01
      offpac: {<<: *ace, eta: 0}
