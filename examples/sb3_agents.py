"""Stable-Baselines3's DQN and PPO as agents. They need `pip install "offtrace[sb3]"`."""

from stable_baselines3 import DQN, PPO

from pipeline.plugin import Agent, Count, Positive, Unit


class Sb3Dqn(Agent):
    name = "sb3_dqn"
    alpha: Positive = 0.001
    epsilon: Unit = 0.1  # constant, as each call of `learn` would stretch a schedule anew

    def learn(self, env, seed, checkpoints):
        model = DQN(
            "MlpPolicy", env, learning_rate=self.alpha, seed=seed, target_update_interval=250,
            exploration_initial_eps=self.epsilon, exploration_final_eps=self.epsilon,
        )  # fmt: skip
        for step in checkpoints:
            model.learn(step - model.num_timesteps, reset_num_timesteps=False)
            yield lambda observation: model.predict(observation, deterministic=True)[0]
        model.save(self.folder / "model")


class Sb3Ppo(Agent):
    name = "sb3_ppo"
    alpha: Positive = 0.0003
    rollout: Count = 256  # it must divide `checkpoint_every` and `steps`

    def learn(self, env, seed, checkpoints):
        model = PPO("MlpPolicy", env, learning_rate=self.alpha, seed=seed, n_steps=self.rollout)
        for step in checkpoints:
            model.learn(step - model.num_timesteps, reset_num_timesteps=False)
            yield lambda observation: model.predict(observation, deterministic=True)[0]
        model.save(self.folder / "model")
