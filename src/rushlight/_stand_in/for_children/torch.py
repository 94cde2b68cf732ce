"""What `import torch` finds in a child process, which inherits a path but no import hook."""

import importlib.util
import os
import sys

del sys.modules["torch"]
if importlib.util.find_spec("rushlight"):
    importlib.import_module("rushlight").install_as_torch()
else:  # The Python of another environment, which is left with what it has.
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    importlib.import_module("torch")
