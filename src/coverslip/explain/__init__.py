"""Where and why: heat maps, galleries, Grad-CAM, similar cases and regions."""
