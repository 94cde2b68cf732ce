"""What `import torch` finds in a spawned process, which inherits `sys.path` but no import hook."""

import sys

import rushlight

del sys.modules["torch"]
rushlight.install_as_torch()
