"""The command line: parse, make one API call, format."""
