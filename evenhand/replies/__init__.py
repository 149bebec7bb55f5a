"""The one reader of what models write. It never guesses: no answer is a missing answer."""
