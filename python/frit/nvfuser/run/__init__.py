"""``frit run``: runs a script that was written for nvFuser."""
