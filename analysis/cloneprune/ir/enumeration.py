"""A minimal `enum.Enum`, because importing that module adds milliseconds to each compilation."""

__all__ = ["Enum"]

# mypy must see the real class, to check members as enum literals.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from enum import Enum
else:

    class Enum:
        def __init_subclass__(cls):
            for name in filter(str.isupper, list(vars(cls))):
                member = cls()
                member.name, member.value = name, getattr(cls, name)
                setattr(cls, name, member)
