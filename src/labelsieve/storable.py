"""The mark of a class whose objects may go into a model file."""

from typing import Any, ClassVar


class Storable:
    """Objects are stored as their class's name and their `__dict__`.

    The attributes may be None, booleans, numbers, strings, NumPy arrays (not of objects), SciPy
    sparse matrices, other storable objects, and lists, tuples and dicts of those. Class and
    attribute names are thus part of the file format: renaming one needs a migration.
    """

    classes: ClassVar[dict[str, type]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("labelsieve."):
            Storable.classes[cls.__name__] = cls
