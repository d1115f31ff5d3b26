"""The journal: an internal topic of every example learned, with the input positions reached. The only commit point."""
