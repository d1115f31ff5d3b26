"""`--envelope debezium`: the rows of a table, followed through its change events."""
