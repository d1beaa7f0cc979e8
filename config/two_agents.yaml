# yaml-language-server: $schema=grid.schema.json
#
# Two agents share one reward, and each learns its own part of the action.

seed: 2027

experiments:
  two_agents:
    environment: {name: rendezvous, length: 7, time_limit: 50}
    features: one_hot
    experience: online
    runs: 30
    steps: 5000
    checkpoint_every: 250
    learners:
      own-cell: &agent
        name: q_learning
        agents: own                 # each sees only its own part of the observation
        alpha: [0.02, 0.1, 0.5]
        gamma: 0.9
      both-cells: {<<: *agent, agents: all}
      one-joint-agent: {<<: *agent, agents: null}
      sarsa-and-actor-critic:
        name: team
        agents: own
        gamma: 0.9                  # for both
        agent_1: {name: sarsa, alpha: [0.1, 0.5]}
        agent_2: {name: ace, critic: td, eta: 0, alpha_actor: [0.1, 0.5], alpha_critic: 0.1}
