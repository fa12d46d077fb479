"""Usage: train_model.py KIND MODEL ROWS. Trains on seeded data, and prints the library's path."""

import importlib
import sys
from pathlib import Path

# Only this optional benchmark needs them, so the type checker goes without.
lightgbm = importlib.import_module("lightgbm")
numpy = importlib.import_module("numpy")

FEATURES, TRAINING_ROWS, TESTED_ROWS, TREES = 28, 20_000, 4_096, 300

kind, model_path, rows_path = sys.argv[1:]
random = numpy.random.default_rng(1)
rows = random.normal(size=(TRAINING_ROWS + TESTED_ROWS, FEATURES))
label = numpy.sin(rows[:, :10]).sum(1) + rows[:, 10] * rows[:, 11]
label += 0.3 * (rows[:, 12:] @ random.normal(size=FEATURES - 12) + random.normal(size=len(rows)))
settings: dict[str, object] = {"verbose": -1, "num_threads": 1}
categorical = []
if kind == "mixed":
    categorical = [0, 1, 2]
    rows[:, :3] = numpy.floor(numpy.abs(rows[:, :3]) * 15)
    rows[:, 3:12][random.random((len(rows), 9)) < 0.3] = 0
    label = numpy.digitize(label + numpy.cos(rows[:, :3]).sum(1), [-1, 1])
    settings |= {"objective": "multiclass", "num_class": 3, "zero_as_missing": True}
rows[random.random(rows.shape) < 0.02] = numpy.nan

data = lightgbm.Dataset(
    rows[:TRAINING_ROWS], label[:TRAINING_ROWS], categorical_feature=categorical or "auto"
)
lightgbm.train(settings, data, TREES // (3 if categorical else 1)).save_model(model_path)
rows[TRAINING_ROWS:].tofile(rows_path)
print(Path(str(lightgbm.__file__)).parent / "lib/lib_lightgbm.so")
