"""One model, trained by many Ray actors."""
