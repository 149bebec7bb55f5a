"""What the self-preference audit needs: questions, and checks of their answers."""
