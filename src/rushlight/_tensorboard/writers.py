"""`SummaryWriter`."""

from __future__ import annotations

import os
import socket
import time
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from . import summaries

Step = int | None
Time = float | None


class _FileWriter(EventFileWriter):  # type: ignore[misc]
    def add_summary(self, summary: Any, global_step: Step = None, walltime: Time = None) -> None:
        when = time.time() if walltime is None else walltime
        self.add_event(Event(summary=summary, step=int(global_step or 0), wall_time=when))


class SummaryWriter:
    """Logs numbers, histograms, images, sound, text and hyperparameters to a folder.

    Its methods take the arguments that PyTorch's do.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str] | None = None,
        comment: str = "",
        purge_step: Step = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
    ) -> None:
        usual = f"{time.strftime('%b%d_%H-%M-%S')}_{socket.gethostname()}{comment}"
        self.log_dir = log_dir or os.path.join("runs", usual)
        self._options = max_queue, flush_secs, filename_suffix
        self._writers: dict[str, _FileWriter] = {}
        writer = self._get_file_writer()
        if purge_step is not None:
            restart = SessionLog(status=SessionLog.START)
            writer.add_event(Event(step=purge_step, wall_time=time.time(), session_log=restart))

    def _get_file_writer(self, run: str = "") -> _FileWriter:
        if run not in self._writers:
            self._writers[run] = _FileWriter(os.path.join(self.log_dir, run), *self._options)
        return self._writers[run]

    def get_logdir(self) -> str | os.PathLike[str]:
        return self.log_dir

    def add_scalar(
        self, tag: str, scalar_value: Any, global_step: Step = None, walltime: Time = None, **_: Any
    ) -> None:
        summary = summaries.scalar(tag, scalar_value)
        self._get_file_writer().add_summary(summary, global_step, walltime)

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[str, Any],
        global_step: Step = None,
        walltime: Time = None,
    ) -> None:
        for tag, value in tag_scalar_dict.items():
            writer = self._get_file_writer(f"{main_tag.replace('/', '_')}_{tag}")
            writer.add_summary(summaries.scalar(main_tag, value), global_step, walltime)

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: Step = None,
        bins: Any = "tensorflow",
        walltime: Time = None,
        max_bins: int | None = None,
    ) -> None:
        summary = summaries.histogram(tag, values, max_bins or bins)
        self._get_file_writer().add_summary(summary, global_step, walltime)

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: Step = None,
        walltime: Time = None,
        dataformats: str = "CHW",
    ) -> None:
        summary = summaries.image(tag, img_tensor, dataformats)
        self._get_file_writer().add_summary(summary, global_step, walltime)

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: Step = None,
        walltime: Time = None,
        dataformats: str = "NCHW",
    ) -> None:
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_figure(
        self,
        tag: str,
        figure: Any,
        global_step: Step = None,
        close: bool = True,
        walltime: Time = None,
    ) -> None:
        from matplotlib import pyplot
        from matplotlib.backends.backend_agg import FigureCanvasAgg

        figures = figure if isinstance(figure, list) else [figure]
        drawn = [FigureCanvasAgg(each).print_to_buffer() for each in figures]
        pixels = [np.frombuffer(data, np.uint8).reshape(*size[::-1], 4) for data, size in drawn]
        self.add_image(tag, np.stack(pixels)[..., :3], global_step, walltime, "NHWC")
        for each in figures if close else ():
            pyplot.close(each)

    def add_audio(
        self,
        tag: str,
        snd_tensor: Any,
        global_step: Step = None,
        sample_rate: int = 44100,
        walltime: Time = None,
    ) -> None:
        summary = summaries.audio(tag, snd_tensor, sample_rate)
        self._get_file_writer().add_summary(summary, global_step, walltime)

    def add_text(
        self, tag: str, text_string: str, global_step: Step = None, walltime: Time = None
    ) -> None:
        summary = text_pb(f"{tag}/text_summary", text_string)
        self._get_file_writer().add_summary(summary, global_step, walltime)

    def add_hparams(
        self,
        hparam_dict: Mapping[str, Any],
        metric_dict: Mapping[str, Any],
        hparam_domain_discrete: Any = None,
        run_name: str | None = None,
        global_step: Step = None,
    ) -> None:
        described = summaries.hparams(hparam_dict, metric_dict, hparam_domain_discrete)
        with SummaryWriter(os.path.join(self.log_dir, run_name or str(time.time()))) as run:
            for summary in (*described, *map(summaries.scalar, metric_dict, metric_dict.values())):
                run._get_file_writer().add_summary(summary, global_step)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"Rushlight's SummaryWriter has no {name!r}", name=name, obj=self)

    def flush(self) -> None:
        for writer in self._writers.values():
            writer.flush()

    def close(self) -> None:
        while self._writers:
            self._writers.popitem()[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
