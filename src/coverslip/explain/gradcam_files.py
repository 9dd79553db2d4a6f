"""A slide's Grad-CAM on disk: tile maps, and beside them a picture of Guided Grad-CAM for each output."""

from collections.abc import Sequence
from pathlib import Path

from coverslip.evaluation.predictor import Predictor
from coverslip.explain.galleries import guided_path, jpeg
from coverslip.explain.gradcam import slide_grad_cam
from coverslip.learners.learner import DENSENET
from coverslip.slides import reopen_slide
from coverslip.store.atomic import replacing, storing
from coverslip.store.contents import SlideEntry
from coverslip.store.maps import write_maps
from coverslip.tissue import read_tissue


def write_grad_cam(path: Path, predictor: Predictor, entry: SlideEntry, outputs: Sequence[int], key: str) -> None:
    assert entry.path
    assert entry.tissue
    model = next(own for own in predictor.models if own.kind == DENSENET)
    state, tissue = predictor.states[model.name], read_tissue(entry.tissue)
    with reopen_slide(entry.path, entry.mpp) as slide:
        found = [slide_grad_cam(model, state, predictor.target, output, slide, tissue) for output in outputs]
    with storing():
        for place, own in enumerate(found):
            with replacing(guided_path(path, place)) as draft:
                draft.write_bytes(jpeg(own.picture))
        write_maps(path, [own.map for own in found], key)
