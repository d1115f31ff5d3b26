"""Multi-label tagging that keeps learning."""
