"""What nvFuser's package has beside its API."""
