"""Terms, their sum, and the routes to their gradients."""
