"""Experiments on language models: the paper's, and the same questions on anyone's templates."""

from coalition_baselines.experiments.llm.paper import run

__all__ = ["run"]
