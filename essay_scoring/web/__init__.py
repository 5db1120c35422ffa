"""The marking page and the scoring service. They need the extra `serve`."""
