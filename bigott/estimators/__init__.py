"""Estimators in scikit-learn's shape. They check arguments and name results; the numerics are in `methods`."""
