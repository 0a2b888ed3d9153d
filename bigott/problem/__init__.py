"""What to minimise: terms as users write them, and the problem that they make once checked."""
