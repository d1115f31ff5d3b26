"""What the compiled loops share."""
