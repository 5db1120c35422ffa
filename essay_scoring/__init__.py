"""What `run_aes.py` calls. These modules are internal; the README names the public interface."""

__version__ = "0.1.0"
