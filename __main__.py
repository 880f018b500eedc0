"""``python -m subsetlab`` is the ``subsetlab`` command."""

from subsetlab.core.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
