"""The planner's choices that a caller has settled."""

from dataclasses import dataclass

from bigott.errors import ProblemError
from bigott.objectives.routes.base import Route, routes
from bigott.problem.checks import checked_count


@dataclass(frozen=True)
class Overrides:
    """`gradient`, `rank` and `samples` apply to the terms that are not linear, if there are any."""

    gradient: str = "auto"
    plans: str = "auto"
    rank: int | None = None
    samples: int | None = None

    def __post_init__(self) -> None:
        if self.gradient not in ("auto", *routes()):
            raise ProblemError(f"Unknown gradient route {self.gradient!r}. Use one of: auto, {', '.join(routes())}.")
        if self.plans not in ("auto", "dense", "sparse"):
            raise ProblemError(f"plans={self.plans!r} must be 'auto', 'dense' or 'sparse'.")
        for option, value in ("rank", self.rank), ("samples", self.samples):
            takers = [route.name for route in routes().values() if route.option == option]
            if value is not None and self.gradient not in takers:
                raise ProblemError(f"`{option}` applies only with gradient={takers[0]!r}.")
            checked_count(value, option, 1)

    @property
    def route(self) -> Route | None:
        return routes().get(self.gradient)

    @property
    def size(self) -> int | None:
        return self.rank or self.samples
