"""How the values in users' topics are read and written."""
