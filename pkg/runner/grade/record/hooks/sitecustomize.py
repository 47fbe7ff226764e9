"""Python loads this as it starts. It hooks unittest's runner once that is imported, and costs nothing until then."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class UnittestFinder:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name != "unittest.runner":
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_hook(module: "Any") -> None:
            execute(module)
            import tau_run_unittest

            tau_run_unittest.install(module.TextTestRunner)

        spec.loader.exec_module = execute_and_hook
        return spec


def load_the_shadowed_module() -> None:
    """Loads the sitecustomize that Python would have found without this folder."""
    here = os.path.dirname(__file__)
    search = list(sys.path)
    this = sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in search if folder != here]
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this
    finally:
        sys.path.insert(search.index(here), here)


if "TAU_TEST_PLAN" in os.environ:
    sys.meta_path.insert(0, UnittestFinder())
load_the_shadowed_module()
