"""Which documents a person should label, and the queue from which reviewers take them."""
