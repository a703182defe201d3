"""The `dronenav` command. Each subcommand's module has `add_arguments` and `run`."""
