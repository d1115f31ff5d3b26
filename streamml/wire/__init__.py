"""The JSON that goes in and out: documents, feedback and predictions."""
