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


def normal(outputs, sd):
    """The means and deviations that a Gaussian actor's linear outputs stand for."""
    if sd != "learned":
        return outputs, sd
    mean, raw = np.split(outputs, 2)
    return mean, np.logaddexp(0, raw)


def probability(outputs, action, p):
    if p.get("actor") != "gaussian":
        return softmax(outputs)[action]
    mean, sd = normal(outputs, p["sd"])
    return np.prod(np.exp(-((action - mean) ** 2) / (2 * sd**2)) / np.sqrt(2 * np.pi * sd**2))


def gaussian_gradient(outputs, action, size, p):
    """Of size log pi(action) + entropy_bonus H, in the outputs."""
    mean, sd = normal(outputs, p["sd"])
    in_mean = size * (action - mean) / sd**2
    if p["sd"] != "learned":
        return in_mean
    in_sd = size * ((action - mean) ** 2 / sd**3 - 1 / sd) + p.get("entropy_bonus", 0) / sd
    return np.r_[in_mean, in_sd / (1 + np.exp(-outputs[len(mean) :]))]


class Critic:
    """Every built-in critic. `active` divides the step sizes."""

    def __init__(self, p, size, active):
        self.p, self.alpha = p, p["alpha_critic"] / active
        self.alpha_h = p.get("alpha_correction", p["alpha_critic"]) / active
        self.w = self.old_w = np.zeros(size) + p.get("initial_weights", 0)
        self.h, self.z, self.y = np.zeros((3, size))
        self.c = 0.0

    def update(self, x, next_x, reward, g, next_g, pi, b, interest, followon):
        """Returns the TD error. `pi` and `b` are the two policies' probabilities of the action."""
        name, decay, rho = self.p["critic"], self.p.get("lambda", 0), pi / b
        w, h, alpha, alpha_h = self.w, self.h, self.alpha, self.alpha_h
        delta, m = reward + next_g * w @ next_x - w @ x, decay * interest + (1 - decay) * followon
        z = rho * (g * decay * self.z + x)

        def u(h):
            return (h @ x) * x - next_g * (1 - decay) * (z @ h) * next_x

        if name == "td":
            self.w = w + alpha * delta * z
        elif name == "etd":
            z = rho * (g * decay * self.z + m * x)
            self.w = w + alpha * delta * z
        elif name == "true_online_etd":
            z = rho * (g * decay * self.z + alpha * m * (1 - rho * g * decay * self.z @ x) * x)
            self.w = w + delta * z + ((w - self.old_w) @ x) * (z - rho * alpha * m * x)
        elif name in ("tdc", "tdrc", "gq"):
            beta = self.p.get("beta", 1) * (name == "tdrc")
            self.w = w + alpha * (delta * z - next_g * (1 - decay) * (z @ h) * next_x)
            self.h = h + alpha_h * (delta * z - (h @ x) * x - beta * h)
        elif name in ("gtd2", "pgtd2"):
            self.w, self.h = w + alpha * u(h), h + alpha_h * (delta * z - (h @ x) * x)
            if name == "pgtd2":
                later = reward + next_g * self.w @ next_x - self.w @ x
                self.w, self.h = w + alpha * u(self.h), h + alpha_h * (later * z - (self.h @ x) * x)
        elif name == "htd":
            y = self.y = g * decay * self.y + x
            self.w = w + alpha * (delta * z + ((z - y) @ h) * (x - next_g * next_x))
            self.h = h + alpha_h * (delta * z - (y @ h) * (x - next_g * next_x))
        else:
            z = g * self.c * self.z + x
            self.w = w + alpha * rho * delta * z
            self.c = {
                "tree_backup": decay * min(pi, 1),
                "vtrace": decay * min(1, rho),
                "abtd": pi * min(self.p.get("xi", 0), 1 / max(pi, b)),
            }[name]
        self.z, self.old_w = z, w
        return delta


def prediction(rows, encode, target, gamma, p, active=1):
    """The weights after each step. `target` maps an observation to its probabilities."""
    critic, first, carried = Critic(p, len(encode(rows["observation"][0])), active), True, 0.0
    for row in rows:
        pi, b = target(row["observation"])[row["action"]], row["behaviour_probability"]
        g, next_g = gamma * (not first), gamma * (not row["terminated"])
        followon = 1 + p.get("emphasis_decay", gamma) * (not first) * carried
        x, next_x = encode(row["observation"]), encode(row["next_observation"])
        critic.update(x, next_x, row["reward"], g, next_g, pi, b, 1, followon)
        first, carried = row["terminated"] or row["truncated"], pi / b * followon
        yield critic.w[None]


def factor(schedule, t):
    """A schedule's, after t steps."""
    s = {"name": None, "final": 0, "power": 1} | (schedule or {})
    if s["name"] == "linear":
        return np.interp(t, [0, s["steps"]], [1, s["final"]])
    if s["name"] == "exponential":
        return max(np.exp2(-t / s["half_life"]), s["final"])
    return (s["steps"] / (s["steps"] + t)) ** s["power"] if s["name"] else 1


def optimizer(spec):
    """A function from each gradient in turn to the step, for a step size of 1."""
    s = {"name": "sgd", "beta1": 0.9, "beta2": 0.999, "decay": 0.99, "epsilon": 1e-8} | (spec or {})
    m = v = t = 0

    def step(g):
        nonlocal m, v, t
        if s["name"] == "rmsprop":
            v = s["decay"] * v + (1 - s["decay"]) * g**2
            return g / (np.sqrt(v) + s["epsilon"])
        b1, b2, t = s["beta1"], s["beta2"], t + 1
        m, v = b1 * m + (1 - b1) * g, b2 * v + (1 - b2) * g**2
        return m / (1 - b1**t) / (np.sqrt(v / (1 - b2**t)) + s["epsilon"])

    return step if s["name"] != "sgd" else lambda g: g


def ace(rows, encode, actions, p, critic_encode=None, binary=True, inside=None):
    """The actor's weights after each step. The list `inside` gets each step's other quantities."""
    p = {"critic": "tdrc", "emphasis": "trace", "eta": 1, "lambda": 0} | p
    critic, gamma, critic_encode = p["critic"], p["gamma"], critic_encode or encode
    sample, critic_sample = encode(rows["observation"][0]), critic_encode(rows["observation"][0])
    alpha_actor = p["alpha_actor"] / (sample.sum() if binary else 1)
    active = critic_sample.sum() if binary else 1
    theta, f = np.zeros((actions, len(sample))), np.zeros(len(critic_sample))
    values = Critic(p, len(f) * (actions if critic == "gq" else 1), active)
    first, carried, episode, ascend = True, 0.0, [], optimizer(p.get("optimizer"))
    alphas = np.array([values.alpha, values.alpha_h, p.get("alpha_emphasis", 0) / active])
    for t, row in enumerate(rows):
        values.alpha, values.alpha_h, alpha_f = alphas * factor(p.get("critic_schedule"), t)
        a, b, phi = row["action"], row["behaviour_probability"], encode(row["observation"])
        x, next_x = critic_encode(row["observation"]), critic_encode(row["next_observation"])
        g, next_g = gamma * (not first), gamma * (not row["terminated"])
        pi, taken = softmax(theta @ phi), probability(theta @ phi, a, p)
        rho, interest = taken / b, float(first or p.get("interest") != "episodic")
        interest = p["interest_at"](row["observation"]) if "interest_at" in p else interest
        weighted = (1 - g if p.get("normalize") else 1) * interest

        fading = p.get("emphasis_decay", gamma) * (not first)
        followon = weighted + fading * carried
        if p["emphasis"] == "direct":
            f = f + (t > 0) * alpha_f * (followon - f @ x) * x
            followon = f @ x
        if p["emphasis"] == "ideal":
            episode, carried = ([] if first else episode) + [(weighted, fading, phi, a, b)], 0.0
            for old_weighted, old_g, old_phi, old_a, old_b in episode:
                followon = old_weighted + old_g * carried
                carried = probability(theta @ old_phi, old_a, p) / old_b * followon
        carried, emphasis = rho * followon, (1 - p["eta"]) * interest + p["eta"] * followon

        state_x = x
        if critic == "gq":
            next_x = np.kron(softmax(theta @ encode(row["next_observation"])), next_x)
            x = np.kron(np.eye(actions)[a], x)
        delta = values.update(x, next_x, row["reward"], g, next_g, taken, b, interest, followon)

        if gaussian := p.get("actor") == "gaussian":
            gradient = gaussian_gradient(theta @ phi, a, rho * delta, p)
        elif p.get("actor") == "all_actions":
            q = values.w.reshape(actions, -1) @ state_x
            gradient = pi * (q - pi @ q)
        else:
            gradient = rho * delta * (np.eye(actions)[a] - pi)
        if not gaussian and (bonus := p.get("entropy_bonus")):  # the Jacobian, times dH / dpi
            gradient = gradient - bonus * (np.diag(pi) - np.outer(pi, pi)) @ (np.log(pi) + 1)
        size = alpha_actor * factor(p.get("actor_schedule"), t)
        theta = theta + size * ascend(emphasis * np.outer(gradient, phi))
        first = row["terminated"] or row["truncated"]
        if inside is not None:
            named = {"td_error": delta, "rho": rho, "emphasis": emphasis, "followon": followon}
            inside.append(named | {"w": values.w, "h": values.h, "f": f})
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
            epsilon = p["epsilon"] * factor(p.get("epsilon_schedule"), t)
            value = (1 - epsilon) * best + epsilon * q[:, following].mean()
        else:
            value = q[rows["action"][t + 1], following]
        z *= (not first) * p["gamma"] * p["lambda"]
        z[a, s] = 1 if p.get("trace") == "replacing" else z[a, s] + 1
        q = (
            q
            + p["alpha"]
            * factor(p.get("alpha_schedule"), t)
            * (row["reward"] + p["gamma"] * (not row["terminated"]) * value - q[a, s])
            * z
        )
        first = last
    return q


def general_prediction(rows, encode, policy, cumulant, discount, interest, p, active=1):
    """The last weights of one general value function. The first four arguments read a row."""
    critic, g, carried = Critic(p, len(encode(rows["observation"][0])), active), 0.0, 0.0
    for row in rows:
        if interest(row) or g:
            pi, b = policy(row)[row["action"]], row["behaviour_probability"]
            next_g = discount(row) * (not row["terminated"])
            followon = interest(row) + p.get("emphasis_decay", g) * (g > 0) * carried
            x, next_x = encode(row["observation"]), encode(row["next_observation"])
            critic.update(x, next_x, cumulant(row), g, next_g, pi, b, interest(row), followon)
            g, carried = next_g * (not row["truncated"]), pi / b * followon
    return critic.w
