"""From the command line to typed values. Only this package knows an option's spelling."""
