"""How right a model is on a folder of samples: against the truth, or against another model."""
