"""Output codes: how tags become binary problems, and how answers become tags."""
