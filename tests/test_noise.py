import numpy as np
import pytest

from labelsieve.errors import InputError
from labelsieve.noise import add_false_tags, fill_candidates

TRUTH = np.random.default_rng(0).random((20_000, 6)) < 0.3


@pytest.mark.parametrize("n_candidates", [1, 3, 6])
def test_filling_keeps_true_tags_and_reaches_the_count(n_candidates):
    tags = fill_candidates(TRUTH, n_candidates, 0)
    assert tags[TRUTH].all()
    assert (tags.sum(axis=1) == np.maximum(TRUTH.sum(axis=1), n_candidates)).all()
    assert (tags == fill_candidates(TRUTH, n_candidates, 0)).all()


def test_filling_is_uniform_over_the_false_tags():
    tags = fill_candidates(np.tile([1, 0, 0, 0, 0], (20_000, 1)), 2, 0)
    np.testing.assert_allclose(tags.mean(axis=0), [1, 0.25, 0.25, 0.25, 0.25], atol=0.01)


def test_each_tag_is_added_at_its_own_rate():
    rates = [0, 0.1, 0.3, 0.5, 0.9, 1]
    tags = add_false_tags(TRUTH, rates, 1)
    assert tags[TRUTH].all()
    np.testing.assert_allclose(tags.mean(axis=0, where=~TRUTH), rates, atol=0.015)


def test_impossible_noise_is_refused():
    with pytest.raises(InputError, match="at most 6"):
        fill_candidates(TRUTH, 7)
    with pytest.raises(InputError, match="or 6 of them"):
        add_false_tags(TRUTH, [0.1, 0.2])
