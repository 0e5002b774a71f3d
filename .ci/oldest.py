"""Print pip requirements for the oldest release series that pyproject.toml allows."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in [*project["dependencies"], *extras["hdf5"], *extras["dask"], *extras["test"]]:
    if ">=" in requirement:
        print(requirement.replace(">=", "=="))
