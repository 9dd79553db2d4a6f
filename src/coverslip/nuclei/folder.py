"""The files of a trained model's folder."""

DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
MODEL_FORMAT = 1
