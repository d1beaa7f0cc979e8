# yaml-language-server: $schema=grid.schema.json
#
# The ACE paper's ten learners in the virtual office, raced, and scored as they were trained.
# config/virtual_office_published.yaml has the authors' protocol, and docs/paper.md the results.

seed: 2027

experiments:
  virtual_office:
    environment: {name: virtual_office, time_limit: 100}
    features: {name: identity, bias: false}
    experience: {name: behaviour, policy: [0.235, 0.3, 0.265, 0.2]}
    runs: 30
    steps: 100000
    checkpoint_every: 2500
    evaluation: {objectives: [episodic], episodes: 100}
    search: race
    interval: t                     # the mean, as in the paper
    keep_policies: best
    learners:
      trace-tdrc: &trace
        name: ace
        critic: tdrc
        emphasis: trace
        gamma: 0.95
        lambda: [0, 0.5, 0.875]
        alpha_actor: &sizes {powers_of_two: [-14, 0]}
        alpha_critic: *sizes
      direct-tdrc: &direct {<<: *trace, emphasis: direct, alpha_emphasis: {powers_of_two: [-14, -2, 3]}}
      offpac-tdrc: {<<: *trace, eta: 0}
      trace-etd: {<<: *trace, critic: etd}
      direct-etd: {<<: *direct, critic: etd}
      offpac-etd: {<<: *trace, critic: etd, eta: 0}
      trace-tdrc-episodic: {<<: *trace, interest: episodic}
      direct-tdrc-episodic: {<<: *direct, interest: episodic}
      trace-etd-episodic: {<<: *trace, critic: etd, interest: episodic}
      direct-etd-episodic: {<<: *direct, critic: etd, interest: episodic}
