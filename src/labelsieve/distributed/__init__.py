"""Train, predict and audit over a folder of Parquet files on a Dask cluster."""

from importlib.util import find_spec

from labelsieve.errors import MissingExtraError

if find_spec("distributed") is None:
    raise MissingExtraError("running on a cluster", "dask")

from labelsieve.distributed.audits import ClusterAudit, audit
from labelsieve.distributed.cluster import connect
from labelsieve.distributed.executor import CellExecutor
from labelsieve.distributed.predictions import predict
from labelsieve.distributed.training import train

__all__ = ["CellExecutor", "ClusterAudit", "audit", "connect", "predict", "train"]
