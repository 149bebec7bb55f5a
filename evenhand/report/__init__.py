"""Results for people and programs: the terminal, HTML, figures, JSON and files for CI."""
