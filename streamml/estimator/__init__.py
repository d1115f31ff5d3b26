"""The model as a river estimator."""
