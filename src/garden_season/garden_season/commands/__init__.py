"""One module per `garden` subcommand, each with a click `command`."""
