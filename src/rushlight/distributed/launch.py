"""The forerunner of `torchrun`, which also gives each rank `--local-rank`."""

from .._distributed.torchrun import older_main as _main

if __name__ == "__main__":
    _main()
