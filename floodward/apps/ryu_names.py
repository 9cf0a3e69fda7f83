"""Lets apps written for Ryu import OS-Ken, which is Ryu under other names."""

import importlib
import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType


class _RyuFinder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if fullname.partition(".")[0] == "ryu" and importlib.util.find_spec(_os_ken_name(fullname)):
            return ModuleSpec(fullname, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        # The same module object, not a second copy: event classes are compared by identity.
        real = sys.modules[module.__name__] = importlib.import_module(_os_ken_name(module.__name__))
        for name, value in list(vars(real).items()):
            if name.startswith("OSKen"):
                setattr(real, name.replace("OSKen", "Ryu"), value)


def _os_ken_name(name: str) -> str:
    return "os_ken" + name.removeprefix("ryu")


def install() -> None:
    sys.meta_path.insert(0, _RyuFinder())
    for renamed in ("ryu.base.app_manager", "ryu.exception"):
        importlib.import_module(renamed)
