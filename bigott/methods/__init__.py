"""Stages and starts. No method has a loop over steps, a policy for attempts or a budget of its own."""
