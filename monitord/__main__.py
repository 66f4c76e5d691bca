"""`python -m monitord`."""

from monitord.cli import main

if __name__ == "__main__":
    main()
