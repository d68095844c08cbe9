"""From a name, a URL or a file to a pose model or a detector."""
