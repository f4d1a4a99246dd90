import numpy as np

from gigr.parsing.ragged import assign_balanced_bins


def test_largest_item_goes_to_smallest_bin_with_ties_to_lowest_index():
    assert assign_balanced_bins(np.array([2, 5, 2, 3, 1]), 2).tolist() == [1, 0, 0, 1, 1]
