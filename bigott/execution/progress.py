"""Progress bars for terminals and notebooks."""

import sys
import warnings
from typing import Any

QUIET_SECONDS = 2.0


def progress_bar(description: str, progress: bool | None, **options: Any) -> Any:
    """A tqdm bar on standard error. With `progress=None` it shows on long work, if someone is watching."""
    with warnings.catch_warnings():
        # In a notebook without widgets, tqdm warns and then draws a text bar, which is all that is needed.
        warnings.simplefilter("ignore")
        from tqdm.auto import tqdm

    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    shown = watched if progress is None else progress
    return tqdm(desc=description, disable=not shown, delay=0 if progress else QUIET_SECONDS, leave=False, **options)
