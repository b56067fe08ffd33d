"""Load the numba kernels while the browser starts, compiling any that are not in the disk cache."""

import gc
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future

import streamlit as st

from robustdiff.diffusion.labels import GivenLabels
from robustdiff.diffusion.methods import DiffusionProblem
from robustdiff.errors import InputError
from robustdiff.runtime.cancellation import CancelledError
from robustdiff.ui.protocol.messages import FrameRequest
from robustdiff.ui.scheduler.core import SCHEDULER, Priority
from robustdiff.ui.scheduler.jobs import JobManager
from robustdiff.ui.session.handler import handle_request
from robustdiff.ui.stages import pipeline, robust
from robustdiff.ui.state.scenario import DEFAULT_SCENARIO, Scenario
from robustdiff.ui.views.lab.view import build_lab_frame

_PROGRESS_DELAY_SECONDS = 1.5  # enough to load cached kernels without showing a progress bar
_PROGRESS_INTERVAL_SECONDS = 0.3
_SECONDARY_WARM_UP_DELAY_SECONDS = 2  # so that it does not compete with the first frame

_WARM_UP_SIGMAS = (1.0, 4.0)

_WARM_UP_STEPS: list[tuple[str, Callable[[], object]]] = [
    ("the graph generators", lambda: pipeline.get_graph(DEFAULT_SCENARIO)),
    ("the solver", lambda: pipeline.compute_solution(DEFAULT_SCENARIO)),
    ("the robust method", lambda: robust.compute_solution(DEFAULT_SCENARIO)),
    ("the pictures", lambda: handle_request(build_lab_frame, FrameRequest(id=0), JobManager())),
]

_completed_steps: list[object] = []
_first_frame_ready = threading.Event()


def start_warm_up() -> None:
    """Schedule the kernels of the opening example, followed by those of other common scenarios."""
    SCHEDULER.submit(_warm_up_first_frame, Priority.RENDER).future.add_done_callback(_log_failure)


def wait_for_warm_up() -> None:
    """Block the current script until the opening example's kernels are loaded, with a progress bar if that is slow."""
    with st.empty():
        timeout = _PROGRESS_DELAY_SECONDS
        while not _first_frame_ready.wait(timeout):
            step_index, timeout = min(len(_completed_steps), len(_WARM_UP_STEPS) - 1), _PROGRESS_INTERVAL_SECONDS
            text = f"Compiling {_WARM_UP_STEPS[step_index][0]}. This happens once after installing."
            st.progress((step_index + 0.5) / len(_WARM_UP_STEPS), text)
        st.empty()


def _warm_up_first_frame() -> None:
    try:
        for _, run_step in _WARM_UP_STEPS:
            run_step()
            _completed_steps.append(run_step)
    finally:
        # Later collections skip the libraries' objects. No page has run yet, so no upload can become uncollectable.
        gc.freeze()
        _first_frame_ready.set()
    task = SCHEDULER.submit(_warm_up_scenarios, Priority.BACKGROUND, delay_seconds=_SECONDARY_WARM_UP_DELAY_SECONDS)
    task.future.add_done_callback(_log_failure)


def _warm_up_scenarios() -> None:
    digits = Scenario(data="digits", label_count=50)
    for scenario in (Scenario(kappa=1.0, k=2), Scenario(sizes=(9, 9)), digits, digits.apply_change("kappa", 0.5)):
        pipeline.compute_solution(scenario)
        robust.compute_solution(scenario)
    # One narrow and one wide kernel, which have different solvers. The stages would cache their 40 MB graphs.
    cloud, given = pipeline.get_dataset(digits).points, GivenLabels.from_codes(pipeline.get_given_codes(digits))
    for graph in [cloud.rbf_graph(sigma) for sigma in _WARM_UP_SIGMAS]:
        DiffusionProblem(graph, given).solve()


def _log_failure(future: Future[None]) -> None:
    """Log an unexpected exception. A shutdown or a small memory budget merely leaves kernels to load on first use."""
    if (error := future.exception()) and not isinstance(error, CancelledError | InputError):
        logging.getLogger(__name__).error("The kernel warm-up failed", exc_info=error)
