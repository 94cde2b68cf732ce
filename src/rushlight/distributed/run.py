"""`torchrun`, as `rushlight run -m torch.distributed.run`."""

from .._distributed.torchrun import get_args_parser, main, run

__all__ = ["get_args_parser", "main", "run"]

if __name__ == "__main__":
    main()
