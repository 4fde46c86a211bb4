"""One module for each command: its arguments, a call to the Python API, and the printing.

A module's docstring is its line of help, and `SHARED` names those of `options.SHARED` that it
takes. Slow imports wait until `run`, so that --help is instant.
"""
