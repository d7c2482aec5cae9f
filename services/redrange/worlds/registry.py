"""Finds a world by the name in a case."""

from redrange.common.functions import WORLD_FILES, names_a_world_file, world_name
from redrange.runtime.errors import InvalidInput
from redrange.runtime.plugins import Registry
from redrange.worlds import built_in
from redrange.worlds.world import BaseWorld


class Worlds(Registry[BaseWorld]):
    """Also finds a user's file, for as long as a client in this process offers it."""

    def get(self, name: str) -> BaseWorld:
        if not names_a_world_file(name):
            try:
                return super().get(name)
            except InvalidInput as error:
                if name in self.names():
                    raise
                raise InvalidInput(f"{error}; a file's name must end in .py") from None
        file = world_name(name)
        if (found := WORLD_FILES.get(file)) is None:
            raise InvalidInput(
                f"the world {file} is loaded only in the process that names it, and a server "
                f"imports nothing; give -o world={file} without a server, or install the world "
                "as a plug-in"
            )
        if not isinstance(found, BaseWorld):
            raise InvalidInput(f"WORLD in {file} is not a World")
        return found


WORLDS = Worlds("world", built_in, lambda found: isinstance(found, BaseWorld))
