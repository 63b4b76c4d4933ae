"""Objects that work things out on first use."""

from functools import cached_property


class Cached:
    """A copy or a pickle leaves out the cached properties, so a copy may be changed before its first use."""

    def __getstate__(self) -> dict[str, object]:
        kind = type(self)
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(kind, name, None), cached_property)
        }
