"""A Hydra callback that lets Slurm queue a job again when it runs out of time."""

from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig


class Requeue(Callback):
    """Raise submitit's `max_num_timeout` from 0, since a job goes on from its checkpoints."""

    def __init__(self, times: int) -> None:
        self.times = times

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        if config.hydra.launcher.get("max_num_timeout") == 0:
            config.hydra.launcher.max_num_timeout = self.times
