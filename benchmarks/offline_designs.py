"""Small problems with known answers, for the offline studies and tests."""

import numpy as np
import pandas as pd

import lpmdp as lp
from lpmdp import data, models, offline

RIVER, RIVER_CRITERION = models.river(), lp.Discounted(0.9)
ROWING = RIVER.pair_action == 1

CIRCLE_CRITERION = lp.Discounted(0.95)
CIRCLE_TARGET = np.array([[0.5, 0.5], [1, 0], [0, 1]])
CIRCLE_VALUE = 665 / 66
UNIFORM = np.full(3, 1 / 3)


def logged(mdp, policy, episodes, steps, rng):
    frame = lp.simulate(mdp, policy, episodes=episodes, steps=steps, rng=rng)
    return data.Trajectories.from_frame(frame)


def circle(success=0.9):
    """Three states on a ring. A move succeeds or stays put, and arriving in state 0 pays 1."""
    rows = [
        (s, a, to, chance, float(to == 0))
        for s in range(3)
        for a in (-1, 1)
        for to, chance in (((s + a) % 3, success), (s, 1 - success))
    ]
    columns = ["state", "action", "next_state", "probability", "reward"]
    return lp.MDP.from_frame(pd.DataFrame(rows, columns=columns))


def circle_nuisances(success=0.9):
    """The exact Q and ratios of the circle, under a fair coin's uniform data."""
    mdp, discount = circle(success), CIRCLE_CRITERION.discount
    moves = (mdp.P.toarray()[:, :, None] * CIRCLE_TARGET).reshape(6, 6)
    inverse = np.linalg.inv(np.eye(6) - discount * moves)
    conditional = 6 * (1 - discount) * inverse
    ratio = CIRCLE_TARGET.ravel() / 3 @ conditional
    return offline.Nuisances(
        (inverse @ mdp.reward).reshape(3, 2), ratio.reshape(3, 2), conditional.reshape(3, 2, 3, 2)
    )


def noisy(exact, scales, episodes, rng):
    """Each nuisance with normal errors that shrink as the sixth root of the data."""
    tables = zip(vars(exact).values(), scales, strict=True)
    shrink = episodes ** (-1 / 6)
    return offline.Nuisances(*(t + rng.normal(0, sd * shrink, t.shape) for t, sd in tables))


def drifting_series(steps, rng):
    """One continuous series: action 1 lifts the next state by 0.1, and the state is the reward."""
    from scipy.signal import lfilter

    action = rng.integers(2, size=steps)
    state = lfilter([1], [1, -0.5], np.r_[0, 0.1 * action] + rng.normal(0, 0.5, steps + 1))
    table = {"state": state[:-1], "action": action, "reward": state[:-1], "next_state": state[1:]}
    return data.Trajectories.from_frame(pd.DataFrame(table).assign(propensity=0.5))


def rare_state():
    """Action "safe" pays 0.6. "gamble" is worth 0.45, all of it from a rare state's rare prize."""
    rows = [
        ("start", "safe", "end", 1.0, 0.6),
        ("start", "gamble", "end", 0.98, 0.0),
        ("start", "gamble", "rare", 0.02, 0.0),
        ("rare", "safe", "won", 0.25, 100.0),
        ("rare", "safe", "end", 0.75, 0.0),
    ]
    columns = ["state", "action", "next_state", "probability", "reward"]
    frame = pd.DataFrame(rows, columns=columns)
    return lp.MDP.from_frame(frame, terminal={"end": 0, "won": 0}, initial={"start": 1})


# Offers pay off with these chances [group, score]; turning someone down pays 0.4.
SUCCESS = np.array([[0.3, 0.9], [0.2, 0.7]])
HIGH_SCORE = np.array([0.7, 0.4])


def offers(size, rng):
    """A contextual bandit logged under a fair coin. The context is (group, score)."""
    group, offer = rng.integers(2, size=(2, size))
    score = (rng.random(size) < HIGH_SCORE[group]).astype(int)
    reward = np.where(offer, rng.random(size) < SUCCESS[group, score], 0.4)
    table = {"context": 2 * group + score, "action": offer, "reward": reward, "offered": offer}
    return offline.bandit_log(pd.DataFrame(table).assign(group=group, propensity=0.5))


def offer_rates(policy):
    """Each group's true chance of an offer."""
    chance = policy.probabilities.unstack().loc[range(4), 1].to_numpy().reshape(2, 2)
    return chance[:, 0] * (1 - HIGH_SCORE) + chance[:, 1] * HIGH_SCORE


def parity(gap):
    first, second = (offline.Mean("offered", group=g, reward_range=(0, 1)) for g in (0, 1))
    return {"parity": abs(first - second) <= gap}
