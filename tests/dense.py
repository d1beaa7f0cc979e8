"""The equations in plain, dense NumPy. Nothing here uses the package."""

import numpy as np


def tile_coder(low, high, tiles, tilings, bias=True):
    low, high, tiles = np.array(low, float), np.array(high, float), np.array(tiles)
    per_tiling = int(np.prod(tiles + 1))

    def encode(observation):
        fine = np.floor((np.clip(observation, low, high) - low) / (high - low) * tiles * tilings)
        x = np.zeros(per_tiling * tilings + bias)
        for k in range(tilings):
            shifted = fine.astype(int) + (2 * np.arange(len(tiles)) + 1) * k % tilings
            x[k * per_tiling + np.ravel_multi_index(shifted // tilings, tiles + 1, order="F")] = 1
        x[per_tiling * tilings :] = 1
        return x

    return encode


CAR_TILES = tile_coder([-1.2, -0.07], [0.6, 0.07], [4, 4], 8)


def softmax(preferences):
    odds = np.exp(preferences - preferences.max())
    return odds / odds.sum()


def ace(rows, encode, actions, p, critic_encode=None, binary=True):
    """The actor's weights after each step."""
    p = {"critic": "tdrc", "emphasis": "trace", "eta": 1, "lambda": 0} | p
    critic, gamma, decay, critic_encode = (
        p["critic"],
        p["gamma"],
        p["lambda"],
        critic_encode or encode,
    )
    sample, critic_sample = encode(rows["observation"][0]), critic_encode(rows["observation"][0])
    alpha_actor = p["alpha_actor"] / (sample.sum() if binary else 1)
    alpha, alpha_h, alpha_f = (
        p.get(name, p["alpha_critic"]) / (critic_sample.sum() if binary else 1)
        for name in ("alpha_critic", "alpha_correction", "alpha_emphasis")
    )
    theta, f = np.zeros((actions, len(sample))), np.zeros(len(critic_sample))
    w, h, z = np.zeros((3, len(f) * (actions if critic == "gq" else 1)))
    first, carried, episode = True, 0.0, []
    for t, row in enumerate(rows):
        a, b, phi = row["action"], row["behaviour_probability"], encode(row["observation"])
        x, next_x = critic_encode(row["observation"]), critic_encode(row["next_observation"])
        g, next_g = gamma * (not first), gamma * (not row["terminated"])
        pi = softmax(theta @ phi)
        rho, interest = pi[a] / b, float(first or p.get("interest") != "episodic")
        weighted = (1 - g if p.get("normalize") else 1) * interest

        followon = weighted + g * carried
        if p["emphasis"] == "direct":
            f = f + (t > 0) * alpha_f * (followon - f @ x) * x
            followon = f @ x
        if p["emphasis"] == "ideal":
            episode, carried = ([] if first else episode) + [(weighted, g, phi, a, b)], 0.0
            for old_weighted, old_g, old_phi, old_a, old_b in episode:
                followon = old_weighted + old_g * carried
                carried = softmax(theta @ old_phi)[old_a] / old_b * followon
        carried, emphasis = rho * followon, (1 - p["eta"]) * interest + p["eta"] * followon

        state_x = x
        if critic == "gq":
            next_x = np.kron(softmax(theta @ encode(row["next_observation"])), next_x)
            x = np.kron(np.eye(actions)[a], x)
        delta = row["reward"] + next_g * w @ next_x - w @ x
        if critic == "etd":
            z = rho * (g * decay * z + (decay * interest + (1 - decay) * followon) * x)
            w = w + alpha * delta * z
        else:
            z = rho * (g * decay * z + x)
            w = w + alpha * (delta * z - next_g * (1 - decay) * (z @ h) * next_x)
            h = h + alpha_h * (delta * z - (h @ x) * x - (critic == "tdrc") * h)

        if p.get("actor") == "all_actions":
            q = w.reshape(actions, -1) @ state_x
            theta = theta + alpha_actor * emphasis * np.outer(pi * (q - pi @ q), phi)
        else:
            gradient = np.outer(np.eye(actions)[a] - pi, phi)
            theta = theta + alpha_actor * rho * emphasis * delta * gradient
        first = row["terminated"] or row["truncated"]
        yield theta


def control(rows, states, actions, p):
    """The final table (actions, states) of q_learning or sarsa."""
    q, z = np.zeros((2, actions, states))
    first = True
    for t, row in enumerate(rows):
        s, a, following = int(row["observation"][0]), row["action"], int(row["next_observation"][0])
        last, best = row["terminated"] or row["truncated"], q[:, following].max()
        if p["name"] == "q_learning":
            value, first = best, first or q[a, s] < q[:, s].max()
        elif last or t == len(rows) - 1:
            value = (1 - p["epsilon"]) * best + p["epsilon"] * q[:, following].mean()
        else:
            value = q[rows["action"][t + 1], following]
        z *= (not first) * p["gamma"] * p["lambda"]
        z[a, s] += 1
        q = (
            q
            + p["alpha"]
            * (row["reward"] + p["gamma"] * (not row["terminated"]) * value - q[a, s])
            * z
        )
        first = last
    return q
