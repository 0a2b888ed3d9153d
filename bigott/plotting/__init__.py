"""Pictures of plans, results and data. Each function takes Matplotlib axes, or makes them, and returns them."""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ModuleNotFoundError("Plots need Matplotlib: pip install 'bigott[plot]'", name="matplotlib")

from bigott.plotting.barycenters import plot_barycenter
from bigott.plotting.clusters import plot_clusters, plot_coclusters
from bigott.plotting.convergence import plot_convergence
from bigott.plotting.matches import plot_matches
from bigott.plotting.plans import plot_plan

__all__ = ["plot_barycenter", "plot_clusters", "plot_coclusters", "plot_convergence", "plot_matches", "plot_plan"]
