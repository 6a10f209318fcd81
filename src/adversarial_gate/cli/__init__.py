"""The command line: commands, arguments, output and progress."""
