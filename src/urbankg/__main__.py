"""Lets `python -m urbankg` stand in for the command."""

from urbankg.cli import main

if __name__ == "__main__":
    main()
