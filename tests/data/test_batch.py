import numpy as np

from streamml.data.batch import Batch, Numbers


def test_joined_rows_keep_their_numbers_whatever_their_columns_are_called():
    named = Batch.of(["", ""], [{"b": 1.0, "7": 2.0}, {"a": 3.0}], [None, ["x"]])
    numbered = Batch([""], Numbers(np.array([0, 2]), np.array([9, 7]), np.array([4.0, 5.0])), [None])
    joined = Batch.join([named, Batch(["oil"], None, [None]), numbered, named.take([])])
    assert list(map(joined.numbers.row, range(4))) == [{"b": 1, "7": 2}, {"a": 3}, {}, {"9": 4, "7": 5}]
    assert len(joined.numbers.names) == 4
    assert Batch.join([numbered, numbered]).numbers.names is None
