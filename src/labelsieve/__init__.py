"""Learn from over-tagged data, and find the tags that are wrong."""

from pkgutil import iter_modules

import lazy_loader

__version__ = "0.2.0"

# The names in __init__.pyi load on first use, so that `labelsieve --help` does not wait for them.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# `import *` leaves out the subpackages, some of which need extras.
__all__ = sorted(set(_names) - {module.name for module in iter_modules(__path__)})
