"""The forms that records take on topics. Whatever comes in is turned into JSON, which is all that the parser knows."""
