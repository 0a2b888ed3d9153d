"""`bigott align` and `bigott explain`."""

import argparse
import sys
from typing import Any

from bigott.cli.summary import described, warn_if_not_found
from bigott.cli.tables import read_pairs
from bigott.cli.tensors import add_running_options, check_output, destination, opened

_PROBLEM = "axes", "loss", "mass", "unbalanced", "smoothing", "fixed", "gradient", "rank", "samples", "plans"
_SOLVE = "init", "restarts", "max_iterations"


def _given(namespace: argparse.Namespace) -> dict[str, Any]:
    """The options of the plain solver that were given."""
    import bigott

    options = {name: value for name in _PROBLEM + _SOLVE if (value := getattr(namespace, name)) is not None}
    if "fixed" in options:
        options["fixed"] = dict.fromkeys(options["fixed"], "same")
    if "init" in options:
        options["init"] = bigott.open(options["init"])
    return options


def _clues(namespace: argparse.Namespace, source: Any) -> dict[str, Any]:
    """`known` and `features`, for the first plan."""
    plan, clues = (namespace.axes or source.axes or "a")[0], {}
    if namespace.known:
        clues["known"] = {plan: list(zip(*read_pairs(namespace.known, "source,target", namespace.memory), strict=True))}
    if namespace.features:
        clues["features"] = {plan: namespace.features}
    return clues


def _as_studies(tensors: list[Any], options: dict[str, Any]) -> bool:
    """Two triplet studies go to `align_triplets`, unless an option of the plain solver is given."""
    studies = all(tensor.kind == "triplets" for tensor in tensors)
    if studies and options and "axes" not in options:
        print("These options use the plain solver, which needs questions that both studies asked.", file=sys.stderr)
    return studies and not options


def _check_outputs(namespace: argparse.Namespace) -> None:
    from bigott.storage.layout import check_writable

    others = [path for path in (namespace.init, namespace.known, *namespace.features) if path]
    if namespace.checkpoint:
        check_output(namespace.checkpoint, others)
    if namespace.out:
        check_output(namespace.out, [namespace.source, namespace.target, *others])
        check_writable(namespace.out, namespace.overwrite)


def _align(namespace: argparse.Namespace) -> None:
    import bigott
    from bigott.storage.export import write_matches

    _check_outputs(namespace)
    options = _given(namespace)
    with opened([namespace.source, namespace.target], namespace) as (tensors, running):
        solve: Any = bigott.align_triplets if _as_studies(tensors, options) else bigott.align
        result = solve(*tensors, seed=namespace.seed, **options, **_clues(namespace, tensors[0]), **running)
    # Before the first step, the plans pair items at random.
    if out := destination(namespace, result.status == "interrupted" and not result.records):
        result.save(out, overwrite=namespace.overwrite)
    else:
        write_matches(next(iter(result.plans.values())).matches(), sys.stdout)
    print(*described(result), sep="\n", file=sys.stdout if out else sys.stderr)
    warn_if_not_found(result)
    if result.status == "interrupted":
        raise KeyboardInterrupt


def _explain(namespace: argparse.Namespace) -> None:
    import bigott
    from bigott.api.triplets import explain_triplets

    options = _given(namespace)
    with opened([namespace.source, namespace.target], namespace) as (tensors, running):
        explain: Any = explain_triplets if _as_studies(tensors, options) else bigott.explain
        print(explain(*tensors, seed=namespace.seed, **options, **_clues(namespace, tensors[0]), **running))


def _price(text: str) -> float | bool:
    return True if text.lower() == "auto" else float(text)


def _add_problem(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a store, or a file with --kind")
    add("target", metavar="TARGET")
    add("--axes", help="a letter for each axis; equal letters share a plan (default: what the kind implies)")
    add(
        "--metric",
        type=str.lower,
        choices=("euclidean", "cosine", "geodesic"),
        help="each row is a point: match the points by their distances",
    )
    add("--loss", help="square (the default), absolute or kl")
    add(
        "--same", dest="fixed", metavar="PLANS", help="the letters of plans whose items have the same ids on both sides"
    )
    add("--known", metavar="FILE", help="pairs of the first plan that are given, in columns named source and target")
    add("--features", nargs=2, default=(), metavar="STORE", help="for each side, a row for each item of the first plan")
    add("--mass", type=float, metavar="SHARE", help="match only this share of the first plan's smaller side")
    add(
        "--unbalanced",
        type=_price,
        metavar="PRICE",
        help="let the first plan leave its weights at this price, or at one that follows the fit with 'auto'",
    )
    add("--smoothing", type=float, metavar="WEIGHT", help="find soft plans, with this weight on their entropy")
    add = parser.add_argument_group("overriding the solver's choices").add_argument
    add("--gradient", metavar="ROUTE", help="auto, dense, sparse, expanded, lowrank or sampled")
    add("--rank", type=int, help="with --gradient lowrank")
    add("--samples", type=int, help="with --gradient sampled")
    add("--plans", choices=("auto", "dense", "sparse"))
    add("--init", metavar="RUN", help="an earlier result to start from")
    add("--restarts", type=int)
    add("--max-iterations", type=int, metavar="STEPS")
    add_running_options(parser)


def register(commands: Any) -> None:
    summary = "match the items of two stores or files"
    parser = commands.add_parser("align", help=summary, description=f"{summary.capitalize()}.")
    _add_problem(parser)
    add = parser.add_argument
    add("--out", metavar="RUN", help="the store for the result (default: print the matches as CSV)")
    add("--overwrite", action="store_true", help="replace RUN if there is one")
    parser.set_defaults(run=_align)

    summary = "show the stages, route, memory and work that align would use"
    parser = commands.add_parser("explain", help=summary, description=f"{summary.capitalize()}.")
    _add_problem(parser)
    parser.set_defaults(run=_explain)
