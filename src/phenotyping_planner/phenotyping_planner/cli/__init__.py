"""The subcommands of `garden survey`. Each imports its heavy dependencies lazily."""
