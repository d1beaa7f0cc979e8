# A command-line program, swept beside a built-in learner.
plugins: [examples/script_agent.py]
experiments:
  cliff:
    environment: {name: gymnasium, id: CliffWalking-v1, time_limit: 100}
    experience: online
    runs: 10
    steps: 10000
    evaluation: {objectives: [training_return]}
    learners:
      script: {name: script, alpha: [0.1, 0.5]}
      sarsa: {name: sarsa, alpha: [0.1, 0.5], gamma: 1}
