"""What the tests share: builders of models, and ways to run and compare them."""
