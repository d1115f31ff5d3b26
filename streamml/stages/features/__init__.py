"""Text and numbers to sparse vectors."""
