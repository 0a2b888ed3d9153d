"""What is left of a solve whose GPU has failed."""

from typing import Any

from bigott.engine.encoding import Arrays, decoded, encoded
from bigott.engine.loop import Run
from bigott.engine.state import State


class Recovery:
    """Follows a run's states, and carries the last over to another run of the same job."""

    def __init__(self) -> None:
        self._last: tuple[Run[Any, Any], State[Any]] | None = None
        self._rescued: tuple[list[Any], Arrays] | None = None

    def note(self, run: Run[Any, Any], state: State[Any]) -> None:
        self._last = run, state

    def rescue(self) -> bool:
        """Bring the last state to the host, and let go of all else. Returns whether there is one."""
        last, self._last = self._last, None
        try:
            self._rescued = last and encoded(*last)
        except Exception:  # After some faults, CUDA refuses every further call of the process.
            return False
        return self._rescued is not None

    def state_for(self, run: Run[Any, Any]) -> State[Any] | None:
        rescued, self._rescued = self._rescued, None
        return decoded(run, *rescued) if rescued else None
