"""Generate forgeries from real notes that no model was trained on."""

from pathlib import Path

import numpy as np

from tellerline_training.notes.augmentation import load_note_image
from tellerline_training.notes.forgeries import (
    generate_pieced_notes,
    remove_strip,
    simulate_reprint,
)
from tellerline_training.notes.training import find_design_images
from tellerline_training.synthetic.sampling import RandomSampler
from tellerline_training.synthetic.text_masks import Pixels


def generate_forgeries(directory: Path, count: int) -> dict[str, list[Pixels]]:
    """Return `count` pieced notes, and a quarter as many of each other kind, from `directory`."""
    rng = RandomSampler("benchmark forgeries")
    notes = {
        name: [np.asarray(load_note_image(path).convert("RGB")) for path in paths]
        for name, paths in find_design_images([directory]).items()
    }
    originals = rng.choices([note for images in notes.values() for note in images], k=count // 4)
    return {
        "generated pieced notes": list(generate_pieced_notes(rng, notes, count)),
        "generated reprints": [simulate_reprint(rng, note) for note in originals],
        "generated shortened notes": [
            remove_strip(note, rng.uniform(0.25, 0.7), rng.uniform(0.05, 0.1)) for note in originals
        ],
    }
