"""`streamml demo`, and the generated stream that it plays."""
