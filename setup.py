"""Compiles the core: each module that has a `.pxd` file, which gives C types to its Python.

Without a compiler, or with RUSHLIGHT_COMPILED=0, the package is installed as plain Python.
"""

import os
import re
import shlex
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

# isort: split
from distutils.ccompiler import new_compiler  # Setuptools provides these, once it is imported.
from distutils.sysconfig import customize_compiler

SOURCE, GENERATED = Path("src"), Path("build/c")
TRACKED = re.compile(r"\.TensorBase$|\._history\.nodes\.|\._autograd\.")
FLAGS = ["-O2", "-g0", "-w", *shlex.split(os.environ.get("CFLAGS", ""))]  # The last one wins.
DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,  # So that both forms accept the same arguments.
    "auto_pickle": False,
    "nonecheck": True,
}


def has_compiler():
    """Try one line first, since translating the core to C takes half a minute."""
    compiler = new_compiler()
    customize_compiler(compiler)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "trial.c")
        source.write_text("#include <Python.h>\n")
        try:
            compiler.compile([str(source)], folder, include_dirs=[sysconfig.get_path("include")])
        except (BaseError, CCompilerError) as error:
            report(error)
            return False
    return True


def report(error):
    print(f"The core will be interpreted, since it cannot be compiled: {error}", file=sys.stderr)


def extensions():
    import numpy
    from Cython.Build import cythonize
    from Cython.Compiler.Symtab import CClassScope

    # Only tensors and their histories can form cycles, so the garbage collector need not track the
    # rest. Saying so class by class would take an import of Cython in the Python source.
    usual = CClassScope.needs_gc
    CClassScope.needs_gc = lambda scope: bool(TRACKED.search(scope.qualified_name)) and usual(scope)
    found = []
    for types in sorted(SOURCE.rglob("*.pxd")):
        source = next(each for s in (".pyx", ".py") if (each := types.with_suffix(s)).exists())
        found.append(
            Extension(
                ".".join(types.relative_to(SOURCE).with_suffix("").parts),
                [source.as_posix()],
                include_dirs=[numpy.get_include()],
                define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
                extra_compile_args=[] if sys.platform == "win32" else FLAGS,
            )
        )
    # Cython does not see that a module depends on one that it cimports whole from a relative path.
    declared = max(each.stat().st_mtime for each in SOURCE.rglob("*.pxd"))
    if any(each.stat().st_mtime < declared for each in GENERATED.rglob("*.c")):
        shutil.rmtree(GENERATED)
    options = {"build_dir": str(GENERATED), "include_path": [str(SOURCE)], "quiet": True}
    return cythonize(found, compiler_directives=DIRECTIVES, **options)


class BuildAllOrNone(build_ext):
    """The modules share C structures, so a part of them would be no use."""

    def run(self):
        self.parallel = self.parallel or os.cpu_count()
        try:
            super().run()
        except (BaseError, CCompilerError) as error:
            for extension in self.extensions:
                Path(self.get_ext_fullpath(extension.name)).unlink(missing_ok=True)
            self.extensions = self.distribution.ext_modules = []
            report(error)


if __name__ == "__main__":
    is_wanted = os.environ.get("RUSHLIGHT_COMPILED", "").strip() != "0" and has_compiler()
    setup(ext_modules=extensions() if is_wanted else [], cmdclass={"build_ext": BuildAllOrNone})
