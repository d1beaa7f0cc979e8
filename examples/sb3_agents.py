"""Stable-Baselines3's DQN and PPO as agents. They need `pip install "offtrace[sb3]"`."""

from stable_baselines3 import DQN, PPO

from pipeline.plugin import Agent, Count, Positive


class Sb3Dqn(Agent):
    name = "sb3_dqn"
    alpha: Positive = 0.001
    width: Count = 64

    def learn(self, env, seed, checkpoints):
        model = DQN(
            "MlpPolicy", env, learning_rate=self.alpha, seed=seed, target_update_interval=250,
            policy_kwargs={"net_arch": [self.width] * 2},
        )  # fmt: skip
        # Each call of `learn` would stretch DQN's own schedule over that call's steps alone.
        model.exploration_schedule = lambda _: max(
            1 - 5 * model.num_timesteps / checkpoints[-1], 0.05
        )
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
