"""Baseline learners for the games, and the policies they produce."""

from coalition_baselines.learners.imitation import IMITATION, imitate
from coalition_baselines.learners.policy import Policy
from coalition_baselines.learners.reinforce import COVERT, PAPER, Reinforce, Settings, Update, train
from coalition_baselines.learners.rollouts import Rollout, probe_for, roll_out
from coalition_baselines.learners.storage import load_policy, save_policy

__all__ = [
    "COVERT",
    "IMITATION",
    "PAPER",
    "Policy",
    "Reinforce",
    "Rollout",
    "Settings",
    "Update",
    "imitate",
    "load_policy",
    "probe_for",
    "roll_out",
    "save_policy",
    "train",
]
