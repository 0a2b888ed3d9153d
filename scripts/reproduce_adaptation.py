"""Table 1 of the OTT paper: the genres of later films from those of earlier ones, through users' preferences.

The data folder holds ml-100k, MovieLens 100K. The baselines are POT's, on matrices averaged over one axis.
Accuracy counts only the films whose label was not given.
"""

import argparse
import itertools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import ot
import ot.coot
import pandas as pd

from bigott import Tensor
from bigott.estimators.adaptation import DomainAdaptation
from bigott.estimators.preferences import preference_tensor

GROUPS = {
    "T": ["Thriller", "Crime", "Drama"],
    "F": ["Fantasy", "Sci-Fi"],
    "C": ["Children's", "Animation"],
    "W": ["War", "Western"],
}


def read(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The ratings of the 100 most active users; and the films, the most rated first, each title once."""
    folder = folder / "ml-100k"
    ratings = pd.read_csv(folder / "u.data", sep="\t", names=["user", "film", "rating", "time"])
    ratings = ratings[ratings.user.isin(ratings.user.value_counts().index[:100])]
    genres = pd.read_csv(folder / "u.genre", sep="|", header=None)[0].tolist()
    columns = ["film", "title", "date", "video", "url", *genres]
    films = pd.read_csv(folder / "u.item", sep="|", encoding="latin-1", names=columns, index_col="film")
    films = films.loc[ratings.film.value_counts().index].dropna(subset="date").drop_duplicates("title")
    return ratings, films.assign(late=pd.to_datetime(films.date, format="mixed").dt.year >= 1995)


def labelled_films(films: pd.DataFrame, pair: tuple[str, str], rng: np.random.Generator) -> list[pd.Series]:
    """For each side, the group of as many films of each as all four have, up to 100, in a random order."""
    member = pd.DataFrame({group: films[GROUPS[group]].any(axis=1) for group in pair})
    labels = member[member.sum(axis=1) == 1].idxmax(axis=1)
    groups = labels.groupby([films.late, labels])
    labels = groups.head(min(100, groups.size().min()))
    return [labels[films.late[labels.index] == late].sample(frac=1, random_state=rng) for late in (False, True)]


def baseline_plans(source: Tensor, target: Tensor) -> Iterator[tuple[str, np.ndarray]]:
    x, y = source.to_dense(), target.to_dense()
    yield "GW", ot.gromov.gromov_wasserstein(x.mean(0), y.mean(0), symmetric=False)
    yield "Co-OT", ot.coot.co_optimal_transport(x.mean(2), y.mean(2), nits_ot=100_000)[1]


def compare(ratings: pd.DataFrame, sides: list[pd.Series], rng: np.random.Generator) -> Iterator[tuple[str, float]]:
    users = ratings.user.unique()
    source, target = (preference_tensor(ratings, rng.permutation(users), side.index) for side in sides)
    labels, truth = sides
    known = truth.groupby(truth).head(1)
    hidden = ~truth.index.isin(known.index)
    predictions: dict[str, Any] = {
        name: pd.get_dummies(labels).T.dot(plan).idxmax() for name, plan in baseline_plans(source, target)
    }
    for name, pairs in ("bigott", None), ("bigott, users paired", {"a": "same"}):
        predictions[name] = DomainAdaptation().fit_predict(source, labels, target, known, pairs=pairs)
    for name, predicted in predictions.items():
        yield name, (np.asarray(predicted) == truth.to_numpy())[hidden].mean()


def time_full_size(ratings: pd.DataFrame, films: pd.DataFrame) -> float:
    sides = [films[films.late == late].Drama[:200] for late in (False, True)]
    source, target = (preference_tensor(ratings, items=side.index) for side in sides)
    start = time.process_time()
    DomainAdaptation().fit(source, sides[0], target, sides[1].groupby(sides[1]).head(1))
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=10, help="of the known labels, for each pair of genres")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    (ratings, films), rng = read(options.data), np.random.default_rng(options.seed)
    rows = [
        {"genres": ",".join(pair), "method": method, "accuracy": accuracy}
        for pair in itertools.combinations(GROUPS, 2)
        for _ in range(options.draws)
        for method, accuracy in compare(ratings, labelled_films(films, pair, rng), rng)
    ]
    table = pd.DataFrame(rows).pivot_table("accuracy", "genres", "method", margins=True, margins_name="mean")
    print(table.drop(columns="mean").round(3).to_string())
    print(f"100 x 200 x 200: {time_full_size(ratings, films):.1f} CPU s")


if __name__ == "__main__":
    main()
