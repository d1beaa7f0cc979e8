# yaml-language-server: $schema=grid.schema.json
#
# The ACE authors' best settings in the virtual office, on MiniGrid's codes. They train on views of
# length 1 and evaluate on views about 11.5 long, which is a temperature of 1 / 11.5.
# docs/paper.md has the results.

seed: 2027

experiments:
  office_as_trained: &office
    environment: {name: virtual_office, codes: minigrid, time_limit: 100}
    features: {name: identity, bias: false}
    experience: {name: behaviour, policy: [0.235, 0.3, 0.265, 0.2]}
    runs: 30
    steps: 100000
    checkpoint_every: 5000
    evaluation: {objectives: [episodic], episodes: 100}
    interval: t
    learners:
      trace-etd: &etd {name: ace, critic: etd, gamma: 0.95, alpha_actor: 0.00048828125, alpha_critic: 0.015625}
      trace-etd-episodic: {<<: *etd, interest: episodic, alpha_actor: 0.03125, alpha_critic: 0.0625}
      offpac-etd: {<<: *etd, eta: 0, alpha_actor: 0.0078125}
      trace-tdrc: &tdrc {<<: *etd, critic: tdrc, alpha_critic: 0.25}
      offpac-tdrc: {<<: *tdrc, eta: 0, alpha_actor: 0.0078125}

  office_as_published:
    <<: *office
    evaluation: {objectives: [episodic], episodes: 100, temperature: 0.087}
