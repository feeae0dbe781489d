"""The three commands. They use the public interface alone, and are the only code that prints."""
