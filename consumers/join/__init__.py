"""The join of late feedback with the documents that it names."""
