"""The live figures of a worker: accuracy, what needs no labels, and alerts when either changes."""
