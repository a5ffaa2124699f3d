"""What every layer uses: the exceptions, checks on plain arguments, and safe writing of files."""
