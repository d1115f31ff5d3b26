"""The input and output topics: making them, reading them and writing to them."""
