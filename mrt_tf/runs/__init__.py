"""The run folder, its migrations, and what each command does to it."""
