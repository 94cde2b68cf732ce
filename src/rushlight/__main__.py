"""`python -m rushlight` is the `rushlight` command."""

from ._cli import main

if __name__ == "__main__":
    main()
