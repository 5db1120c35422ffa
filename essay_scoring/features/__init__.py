"""Loading encoders, and reading each essay once."""
