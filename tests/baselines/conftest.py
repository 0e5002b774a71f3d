import numpy as np
import pytest


@pytest.fixture(params=["dense", "sparse"])
def split(request):
    """Training features and tags, and test features. The sparse kind is CSR inside a method."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(130, 6))
    if request.param == "sparse":
        X = 2 * rng.random((130, 40)) * (rng.random((130, 40)) < 0.2)
    scores = X @ rng.normal(size=(X.shape[1], 4))
    Y = (scores > np.quantile(scores, 0.65, axis=0)) | (rng.random(scores.shape) < 0.15)
    return X[:100], Y[:100], X[100:]
