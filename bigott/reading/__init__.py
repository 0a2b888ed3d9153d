"""Files and tables to tensors."""
