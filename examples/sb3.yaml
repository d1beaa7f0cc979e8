# Stable-Baselines3 beside a built-in learner. Needs `pip install "offtrace[sb3]"`.
plugins: [examples/sb3_agents.py]
experiments:
  cart_pole:
    environment: {name: cart_pole, time_limit: 500}
    experience: online
    runs: 10
    steps: 10240
    checkpoint_every: 1024
    evaluation: {objectives: [episodic, training_return], episodes: 5, max_steps: 500}
    learners:
      dqn: {name: sb3_dqn, alpha: [0.001, 0.004]}
      ppo: {name: sb3_ppo, alpha: [0.0003, 0.001]}
      built-in: {name: stream_q, gamma: 0.99}
