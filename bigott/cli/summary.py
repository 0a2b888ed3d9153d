"""What the commands say about a result."""

import sys
from collections.abc import Iterator
from typing import Any


def described(result: Any) -> Iterator[str]:
    error = f" +- {result.standard_error:.2g}" if result.standard_error else ""
    yield f"value    {result.value:.6g}{error}"
    if result.optimality is not None:
        yield f"gap      {result.optimality}"
    yield f"status   {result.status} after {len(result.records)} steps"
    for name, plan in result.plans.items():
        yield f"plan {name}   {_plan_text(plan)}"
    if result.found is not None:
        yield f"found    {'yes' if result.found else 'no'}"
    if result.held_out is not None:
        yield f"held out {result.held_out}"


def _plan_text(plan: Any) -> str:
    from bigott.plans.posterior import sure_text

    matched = plan.source.matched if plan.partners is None else plan.partners >= 0
    text = "{:,} x {:,}, {:,} source items matched".format(*plan.shape, matched.sum())
    return text if plan.confidence is None else f"{text}, confidence {sure_text(plan.confidence)}"


def warn_if_not_found(result: Any) -> None:
    """On standard error, so that it is seen when the matches or the summary go to a file."""
    from bigott.solution import NOT_FOUND

    if result.found is False:
        print(f"{NOT_FOUND}: do not rely on these matches to say which item is which.", file=sys.stderr)
