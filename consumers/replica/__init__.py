"""A worker's copy of the group's model, kept equal to the journal."""
